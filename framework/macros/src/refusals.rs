//! What rustc must refuse, as doctests.
//!
//! A `compile_fail` test passes on any error, so each has a twin that must compile and differs from
//! it only in the mistake.

macro_rules! program {
    ($mode:literal, $($code:tt)*) => {
        concat!(
            "```", $mode, "\n",
            "use lagotto::*;\n",
            stringify!($($code)*),
            // Some errors come only when the function's description is generated.
            "\nfn main() { std::hint::black_box(lagotto_stage::callee!(subject(_))); }\n```"
        )
    };
}

/// `$shared` and either alternative together declare a function `subject` of one parameter.
macro_rules! refusals {
    ($($name:ident { $($shared:tt)* } refused { $($bad:tt)* } accepted { $($good:tt)* })*) => {$(
        #[doc = program!("compile_fail", $($shared)* $($bad)*)]
        #[doc = program!("", $($shared)* $($good)*)]
        mod $name {}
    )*};
}

/// The same for mistakes in the body of `subject`, whose parameter is `$n`.
macro_rules! refused_bodies {
    (|$n:ident| $($name:ident { $($shared:tt)* } refused $bad:tt accepted $good:tt)*) => {
        refusals! {$(
            $name { $($shared)* }
            refused { #[staged] fn subject(mut $n: i64) -> i64 $bad }
            accepted { #[staged] fn subject(mut $n: i64) -> i64 $good }
        )*}
    };
}

/// The same for mistakes in the cases of a node.
macro_rules! refused_cases {
    ($($name:ident refused $bad:tt accepted $good:tt)*) => {
        refusals! {$(
            $name {
                #[derive(Stage)] struct Node { cases: NodeCases }
                #[staged] fn subject(node: &Node) -> i64 { node.apply(1) }
            }
            refused { #[specialize] impl Node $bad }
            accepted { #[specialize] impl Node $good }
        )*}
    };
}

refused_bodies! { |n|
    a_plain_function { fn plain(n: i64) -> i64 { n } }
    refused { plain(n) }
    accepted { outside!(plain(n)) }

    a_method_without_a_model {}
    refused { n.reverse_bits() }
    accepted { n.swap_bytes() }

    a_plain_function_in_a_combinator { fn plain(n: i64) -> i64 { n } }
    refused { Some(n).map_or(0, plain) }
    accepted { Some(n).map_or(0, i64::abs) }

    a_value_with_drop {
        #[derive(Stage)] struct Kept(i64);
        #[derive(Stage)] struct Dropped(i64);
        impl Drop for Dropped { fn drop(&mut self) {} }
    }
    refused { Dropped(n).0 }
    accepted { Kept(n).0 }

    a_string_by_value {}
    refused { outside!(n.to_string()).len() as i64 }
    accepted { outside!(n.to_string().len()) as i64 }

    a_type_without_stage { struct Plain(i64); #[derive(Stage)] struct Known(i64); }
    refused { Plain(n).0 }
    accepted { Known(n).0 }

    a_cell_that_holds_a_reference { use std::cell::Cell; }
    refused { Cell::new(Gc::new(n)); n }
    accepted { Field::new(Gc::new(n)); n }

    an_overloaded_operator {
        #[derive(Stage)] struct Meters(i64);
        impl std::ops::Neg for Meters { type Output = i64; fn neg(self) -> i64 { 0 } }
    }
    refused { -Meters(n) }
    accepted { -Meters(n).0 }

    plain_equality {
        #[derive(Stage, PartialEq)] struct Plain(i64);
        #[derive(Stage, StageEq)] struct Known(i64);
    }
    refused { (Plain(n) == Plain(1)) as i64 }
    accepted { (Known(n) == Known(1)) as i64 }

    cfg_on_a_statement {}
    refused { #[cfg(any())] { n += 1; } n }
    accepted { if cfg!(any()) { n += 1; } n }

    cfg_on_an_arm {}
    refused { match n { #[cfg(any())] 0 => 1, _ => n } }
    accepted { match n { 0 if cfg!(any()) => 1, _ => n } }

    another_macro { macro_rules! same { ($it:expr) => { $it } } }
    refused { same!(n) }
    accepted { outside!(same!(n)) }

    a_mutable_static { static mut CHANGING: i64 = 0; static FIXED: i64 = 0; }
    refused { unsafe { CHANGING } }
    accepted { unsafe { FIXED } }

    a_move_closure {}
    refused { let get = move || n; get() }
    accepted { let get = || n; get() }

    an_assignment_outside {}
    refused { outside!(n = n + 1); n }
    accepted { n = outside!(n + 1); n }

    a_float_pattern {}
    refused { match n as f64 { 1.0 => 1, _ => 0 } }
    accepted { match n as f64 { x if x == 1.0 => 1, _ => 0 } }

    a_lower_case_constant_as_a_pattern { const limit: i64 = 1; const LIMIT: i64 = 1; }
    refused { match n { limit => 1, _ => 0 } }
    accepted { match n { LIMIT => 1, _ => 0 } }

    an_upper_case_binding {}
    refused { match n { N => 1 } }
    accepted { match n { m => 1 } }
}

refusals! {
    a_plain_impl_of_a_staged_trait {
        #[staged] trait Node { fn value(&self) -> i64; }
        #[staged] fn subject(node: &dyn Node) -> i64 { node.value() }
    }
    refused { impl Node for i64 { fn value(&self) -> i64 { 1 } } }
    accepted { #[staged] impl Node for i64 { fn value(&self) -> i64 { 1 } } }

    a_plain_conversion {
        #[derive(Stage)] struct Trouble;
        #[staged] fn subject(it: Result<(), i64>) -> Result<(), Trouble> { Ok(it?) }
    }
    refused { impl From<i64> for Trouble { fn from(_: i64) -> Self { Trouble } } }
    accepted { #[staged] impl From<i64> for Trouble { fn from(_: i64) -> Self { Trouble } } }

    a_mutable_result_of_a_boundary {}
    refused { #[boundary] fn subject(n: i64) -> &'static mut i64 { Box::leak(Box::new(n)) } }
    accepted { #[boundary] fn subject(n: i64) -> &'static i64 { Box::leak(Box::new(n)) } }
}

refused_cases! {
    a_cache_that_nothing_replaces
    refused { fn known(n: i64, #[cached(n)] k: i64) -> i64 { n } fn any(n: i64) -> i64 { n } }
    accepted {
        fn known(n: i64, #[cached(n)] k: i64) -> i64 { n }
        #[replaces(known)] fn any(n: i64) -> i64 { n }
    }

    an_early_fallback
    refused { #[fallback] fn any(n: i64) -> i64 { n } fn zero(0: i64) -> i64 { 0 } }
    accepted { fn zero(0: i64) -> i64 { 0 } #[fallback] fn any(n: i64) -> i64 { n } }

    a_guarded_fallback
    refused { #[guard(n > 0)] #[fallback] fn any(n: i64) -> i64 { n } }
    accepted { #[guard(n > 0)] fn any(n: i64) -> i64 { n } }

    replacing_a_later_case
    refused { #[replaces(any)] fn zero(0: i64) -> i64 { 0 } fn any(n: i64) -> i64 { n } }
    accepted { fn zero(0: i64) -> i64 { 0 } #[replaces(zero)] fn any(n: i64) -> i64 { n } }
}
