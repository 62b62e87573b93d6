// RUN: resize-opt %s --split-input-file --verify-diagnostics --convert-resize-to-linalg=strict
// RUN: resize-opt %s --split-input-file --verify-diagnostics --convert-resize-to-tosa=strict
// RUN: resize-opt %s --split-input-file --verify-diagnostics --convert-resize-to-iree-cpu=strict

func.func @rank(%x: !torch.vtensor<[1,4,4],f32>) -> !torch.vtensor<[1,8,8],f32> {
  %int8 = torch.constant.int 8
  %list0 = torch.prim.ListConstruct %int8, %int8 : (!torch.int, !torch.int) -> !torch.list<int>
  %none = torch.constant.none
  // expected-error @below {{the input must have rank 4, but has rank 3}}
  %y = torch.operator "torch.aten.upsample_nearest2d.vec"(%x, %list0, %none)
      : (!torch.vtensor<[1,4,4],f32>, !torch.list<int>, !torch.none) -> !torch.vtensor<[1,8,8],f32>
  return %y : !torch.vtensor<[1,8,8],f32>
}

// -----

func.func @operand_count(%x: !torch.vtensor<[1,1,4],f32>) -> !torch.vtensor<[1,1,8],f32> {
  %int8 = torch.constant.int 8
  %list0 = torch.prim.ListConstruct %int8 : (!torch.int) -> !torch.list<int>
  // expected-error @below {{takes the input and then output_size, align_corners, scales, but has 2 operands}}
  %y = torch.operator "torch.aten.upsample_linear1d"(%x, %list0)
      : (!torch.vtensor<[1,1,4],f32>, !torch.list<int>) -> !torch.vtensor<[1,1,8],f32>
  return %y : !torch.vtensor<[1,1,8],f32>
}

// -----

func.func @both(%x: !torch.vtensor<[1,1,4],f32>) -> !torch.vtensor<[1,1,8],f32> {
  %int8 = torch.constant.int 8
  %list0 = torch.prim.ListConstruct %int8 : (!torch.int) -> !torch.list<int>
  %float2_0 = torch.constant.float 2.0
  %list1 = torch.prim.ListConstruct %float2_0 : (!torch.float) -> !torch.list<float>
  // expected-error @below {{needs exactly one of `output_size` and `scale_factors`, but both are given}}
  %y = torch.operator "torch.aten.upsample_nearest1d.vec"(%x, %list0, %list1)
      : (!torch.vtensor<[1,1,4],f32>, !torch.list<int>, !torch.list<float>) -> !torch.vtensor<[1,1,8],f32>
  return %y : !torch.vtensor<[1,1,8],f32>
}

// -----

func.func @count(%x: !torch.vtensor<[1,1,4],f32>) -> !torch.vtensor<[1,1,8],f32> {
  %int8 = torch.constant.int 8
  %list0 = torch.prim.ListConstruct %int8, %int8 : (!torch.int, !torch.int) -> !torch.list<int>
  %none = torch.constant.none
  // expected-error @below {{`output_size` must have 1 values, but has 2}}
  %y = torch.operator "torch.aten.upsample_nearest1d.vec"(%x, %list0, %none)
      : (!torch.vtensor<[1,1,4],f32>, !torch.list<int>, !torch.none) -> !torch.vtensor<[1,1,8],f32>
  return %y : !torch.vtensor<[1,1,8],f32>
}

// -----

func.func @zero_scale(%x: !torch.vtensor<[1,1,4],f32>) -> !torch.vtensor<[1,1,?],f32> {
  %none = torch.constant.none
  %float0_0 = torch.constant.float 0.0
  %list0 = torch.prim.ListConstruct %float0_0 : (!torch.float) -> !torch.list<float>
  // expected-error @below {{`scale_factors` must be positive and finite}}
  %y = torch.operator "torch.aten.upsample_nearest1d.vec"(%x, %none, %list0)
      : (!torch.vtensor<[1,1,4],f32>, !torch.none, !torch.list<float>) -> !torch.vtensor<[1,1,?],f32>
  return %y : !torch.vtensor<[1,1,?],f32>
}

// -----

func.func @shrinks_to_nothing(%x: !torch.vtensor<[1,1,4],f32>) -> !torch.vtensor<[1,1,?],f32> {
  %none = torch.constant.none
  %float0_1 = torch.constant.float 0.1
  %list0 = torch.prim.ListConstruct %float0_1 : (!torch.float) -> !torch.list<float>
  // expected-error @below {{the length that `scale_factors` gives must be positive}}
  %y = torch.operator "torch.aten.upsample_nearest1d.vec"(%x, %none, %list0)
      : (!torch.vtensor<[1,1,4],f32>, !torch.none, !torch.list<float>) -> !torch.vtensor<[1,1,?],f32>
  return %y : !torch.vtensor<[1,1,?],f32>
}

// -----

func.func @wrong_type(%x: !torch.vtensor<[1,1,4],f32>) -> !torch.vtensor<[1,1,8],f32> {
  %int8 = torch.constant.int 8
  %list0 = torch.prim.ListConstruct %int8 : (!torch.int) -> !torch.list<int>
  %int2 = torch.constant.int 2
  // expected-error @below {{`scales` must be of type float, but is !torch.int}}
  %y = torch.operator "torch.aten.upsample_nearest1d"(%x, %list0, %int2)
      : (!torch.vtensor<[1,1,4],f32>, !torch.list<int>, !torch.int) -> !torch.vtensor<[1,1,8],f32>
  return %y : !torch.vtensor<[1,1,8],f32>
}

// -----

func.func @opaque_list(%x: !torch.vtensor<[1,1,4],f32>, %size: !torch.list<int>) -> !torch.vtensor<[1,1,8],f32> {
  %none = torch.constant.none
  // expected-error @below {{`output_size` must be a list made by torch.prim.ListConstruct}}
  %y = torch.operator "torch.aten.upsample_nearest1d"(%x, %size, %none)
      : (!torch.vtensor<[1,1,4],f32>, !torch.list<int>, !torch.none) -> !torch.vtensor<[1,1,8],f32>
  return %y : !torch.vtensor<[1,1,8],f32>
}

// -----

func.func @run_time_alignment(%x: !torch.vtensor<[1,1,4],f32>, %aligned: !torch.bool) -> !torch.vtensor<[1,1,8],f32> {
  %int8 = torch.constant.int 8
  %list0 = torch.prim.ListConstruct %int8 : (!torch.int) -> !torch.list<int>
  %none = torch.constant.none
  // expected-error @below {{`align_corners` must be a constant bool}}
  %y = torch.operator "torch.aten.upsample_linear1d"(%x, %list0, %aligned, %none)
      : (!torch.vtensor<[1,1,4],f32>, !torch.list<int>, !torch.bool, !torch.none) -> !torch.vtensor<[1,1,8],f32>
  return %y : !torch.vtensor<[1,1,8],f32>
}

// -----

func.func @dynamic_gradient(%x: !torch.vtensor<[1,1,?],f32>, %length: !torch.int) -> !torch.vtensor<[1,1,4],f32> {
  %list0 = torch.prim.ListConstruct %length : (!torch.int) -> !torch.list<int>
  %int1 = torch.constant.int 1
  %int4 = torch.constant.int 4
  %list1 = torch.prim.ListConstruct %int1, %int1, %int4 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %none = torch.constant.none
  // expected-error @below {{a gradient needs static spatial lengths and scales, but axis 2 is dynamic}}
  %y = torch.operator "torch.aten.upsample_nearest1d_backward"(%x, %list0, %list1, %none)
      : (!torch.vtensor<[1,1,?],f32>, !torch.list<int>, !torch.list<int>, !torch.none) -> !torch.vtensor<[1,1,4],f32>
  return %y : !torch.vtensor<[1,1,4],f32>
}

// -----

func.func @integer_gradient(%x: !torch.vtensor<[1,1,8],ui8>) -> !torch.vtensor<[1,1,4],ui8> {
  %int8 = torch.constant.int 8
  %list0 = torch.prim.ListConstruct %int8 : (!torch.int) -> !torch.list<int>
  %int1 = torch.constant.int 1
  %int4 = torch.constant.int 4
  %list1 = torch.prim.ListConstruct %int1, %int1, %int4 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %none = torch.constant.none
  // expected-error @below {{a gradient must be a float tensor}}
  %y = torch.operator "torch.aten.upsample_nearest1d_backward"(%x, %list0, %list1, %none)
      : (!torch.vtensor<[1,1,8],ui8>, !torch.list<int>, !torch.list<int>, !torch.none) -> !torch.vtensor<[1,1,4],ui8>
  return %y : !torch.vtensor<[1,1,4],ui8>
}

// -----

func.func @gradient_size(%x: !torch.vtensor<[1,1,8],f32>) -> !torch.vtensor<[1,1,4],f32> {
  %int9 = torch.constant.int 9
  %list0 = torch.prim.ListConstruct %int9 : (!torch.int) -> !torch.list<int>
  %int1 = torch.constant.int 1
  %int4 = torch.constant.int 4
  %list1 = torch.prim.ListConstruct %int1, %int1, %int4 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %none = torch.constant.none
  // expected-error @below {{`output_size` must agree with `grad_output` on axis 2}}
  %y = torch.operator "torch.aten.upsample_nearest1d_backward"(%x, %list0, %list1, %none)
      : (!torch.vtensor<[1,1,8],f32>, !torch.list<int>, !torch.list<int>, !torch.none) -> !torch.vtensor<[1,1,4],f32>
  return %y : !torch.vtensor<[1,1,4],f32>
}

// -----

func.func @noise(%x: !torch.vtensor<[1,1,4,14],f32>) -> !torch.vtensor<[1,1,4,15],f32> {
  %int4 = torch.constant.int 4
  %int15 = torch.constant.int 15
  %list0 = torch.prim.ListConstruct %int4, %int15 : (!torch.int, !torch.int) -> !torch.list<int>
  %false = torch.constant.bool false
  %float1_0 = torch.constant.float 1.0
  // expected-error @below {{an output lies so far past the input that its weights are rounding errors}}
  %y = torch.operator "torch.aten._upsample_lanczos2d_aa"(%x, %list0, %false, %float1_0, %float1_0)
      : (!torch.vtensor<[1,1,4,14],f32>, !torch.list<int>, !torch.bool, !torch.float, !torch.float) -> !torch.vtensor<[1,1,4,15],f32>
  return %y : !torch.vtensor<[1,1,4,15],f32>
}

// -----

func.func @area(%x: !torch.vtensor<[1,1,4],f32>) -> !torch.vtensor<[1,1,2],f32> {
  %int2 = torch.constant.int 2
  %list0 = torch.prim.ListConstruct %int2 : (!torch.int) -> !torch.list<int>
  %none = torch.constant.none
  %mode = torch.constant.str "area"
  %false = torch.constant.bool false
  // expected-error @below {{unknown `mode` "area"}}
  %y = torch.operator "torch.aten.__interpolate.size_list_scale_list"(%x, %list0, %none, %mode, %none, %none, %false)
      : (!torch.vtensor<[1,1,4],f32>, !torch.list<int>, !torch.none, !torch.str, !torch.none, !torch.none, !torch.bool) -> !torch.vtensor<[1,1,2],f32>
  return %y : !torch.vtensor<[1,1,2],f32>
}

// -----

func.func @antialiased_nearest(%x: !torch.vtensor<[1,1,4],f32>) -> !torch.vtensor<[1,1,2],f32> {
  %int2 = torch.constant.int 2
  %list0 = torch.prim.ListConstruct %int2 : (!torch.int) -> !torch.list<int>
  %none = torch.constant.none
  %mode = torch.constant.str "nearest"
  %true = torch.constant.bool true
  // expected-error @below {{`antialias` needs mode bilinear, bicubic or lanczos}}
  %y = torch.operator "torch.aten.__interpolate.size_list_scale_list"(%x, %list0, %none, %mode, %none, %none, %true)
      : (!torch.vtensor<[1,1,4],f32>, !torch.list<int>, !torch.none, !torch.str, !torch.none, !torch.none, !torch.bool) -> !torch.vtensor<[1,1,2],f32>
  return %y : !torch.vtensor<[1,1,2],f32>
}
