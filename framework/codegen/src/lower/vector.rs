//! Kernels, each as a loop over vectors.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F32X4, F64X2, I64};
use cranelift_codegen::ir::{self, BlockArg, Endianness, InstBuilder, MemFlagsData, Type};
use lagotto_ir::{BinaryOp, FloatBinaryOp, Kernel, LaneOp, Precision, Step, Width};

use super::Lowering;
use super::arithmetic::integer_type;
use crate::emit::TRUSTED;

/// Casts between vectors of different lanes must say in which order those lie.
const IN_ORDER: MemFlagsData = MemFlagsData::new().with_endianness(Endianness::Little);

fn vector_type(lane: Width) -> Type {
    integer_type(lane)
        .by((Kernel::VECTOR_BYTES / lane.bytes()) as u32)
        .expect("there is such a type")
}

fn arguments(index: ir::Value, carried: &[ir::Value]) -> Vec<BlockArg> {
    [index].iter().chain(carried).map(|&it| it.into()).collect()
}

impl Lowering<'_> {
    /// Gives the results of its reductions.
    pub(super) fn kernel(&mut self, kernel: &Kernel) -> Vec<ir::Value> {
        let operands: Vec<_> = kernel.operands.iter().map(|&it| self.integer(it)).collect();
        // A step's vector from before the loop. Counts and reductions are carried round it.
        let start = |step: &Step| match *step {
            Step::Splat { operand } | Step::Reduce { operand, .. } => {
                Some(self.splat(operands[operand], kernel.lane))
            }
            Step::Count { operand } => Some(self.count_from(operands[operand], kernel)),
            _ => None,
        };
        let mut vectors: Vec<Option<ir::Value>> = kernel.steps.iter().map(start).collect();
        let is_carried =
            |&at: &usize| matches!(kernel.steps[at], Step::Count { .. } | Step::Reduce { .. });
        let carried: Vec<usize> = (0..vectors.len()).filter(is_carried).collect();
        let current = |vectors: &[Option<ir::Value>]| {
            Vec::from_iter(carried.iter().filter_map(|&at| vectors[at]))
        };
        let lanes = self.constant(kernel.lanes() as u64);
        let advance = self.splat(lanes, kernel.lane);

        let [again, done] = [(); 2].map(|()| self.continuation());
        let entering = arguments(self.constant(0), &current(&vectors));
        self.at.ins().brif(operands[0], again, &entering, done, &entering[1..]);
        self.at.insert_block(again);
        let index = self.at.func.dfg.append_block_param(again, I64);
        let ty = vector_type(kernel.lane);
        carried
            .iter()
            .for_each(|&at| vectors[at] = Some(self.at.func.dfg.append_block_param(again, ty)));
        for first in (0..kernel.chunk()).step_by(kernel.lanes()) {
            for at in 0..vectors.len() {
                vectors[at] = self.step(kernel, at, &vectors, &operands, (index, first));
            }
            for &at in carried.iter().filter(|&&at| matches!(kernel.steps[at], Step::Count { .. }))
            {
                vectors[at] = vectors[at].map(|count| self.at.ins().iadd(count, advance));
            }
        }
        let next = self.at.ins().iadd_imm_s(index, kernel.chunk() as i64);
        let goes_on = self.at.ins().icmp(IntCC::UnsignedLessThan, next, operands[0]);
        let passed = arguments(next, &current(&vectors));
        self.at.ins().brif(goes_on, again, &passed, done, &passed[1..]);

        self.at.insert_block(done);
        let finish = |&at: &usize| {
            let vector = self.at.func.dfg.append_block_param(done, ty);
            let Step::Reduce { op, .. } = kernel.steps[at] else { return None };
            let lanes = Vec::from_iter(
                (0..kernel.lanes() as u8).map(|it| self.at.ins().extractlane(vector, it)),
            );
            let folded = lanes.into_iter().reduce(|a, b| self.lane_op(op, a, b))?;
            Some(self.extend(folded, kernel.lane))
        };
        carried.iter().filter_map(finish).collect()
    }

    /// For the lanes that begin `first` iterations after `index`.
    fn step(
        &mut self,
        kernel: &Kernel,
        at: usize,
        vectors: &[Option<ir::Value>],
        operands: &[ir::Value],
        (index, first): (ir::Value, usize),
    ) -> Option<ir::Value> {
        let vector = |step: usize| vectors[step].expect("the step gives a vector");
        let mut address = |operand: usize, width: Width| {
            let distance = self.at.ins().ishl_imm_s(index, i64::from(width.bytes().ilog2()));
            (self.at.ins().iadd(operands[operand], distance), (first * width.bytes()) as i32)
        };
        Some(match kernel.steps[at] {
            Step::Splat { .. } | Step::Count { .. } => vector(at),
            Step::Load { operand, width } => {
                let (base, offset) = address(operand, width);
                self.load_lanes(base, offset, width, kernel)
            }
            Step::Store { operand, step } => {
                let (base, offset) = address(operand, kernel.lane);
                self.at.ins().store(TRUSTED, vector(step), base, offset);
                return None;
            }
            Step::Binary(op, a, b) => self.lane_op(op, vector(a), vector(b)),
            Step::Reduce { op, step, .. } => self.lane_op(op, vector(at), vector(step)),
            Step::Shift(op, step, count) => {
                let (x, count) = (vector(step), self.constant(count.into()));
                match op {
                    BinaryOp::Shl => self.at.ins().ishl(x, count),
                    BinaryOp::ShrSigned => self.at.ins().sshr(x, count),
                    _ => self.at.ins().ushr(x, count),
                }
            }
        })
    }

    fn splat(&mut self, word: ir::Value, lane: Width) -> ir::Value {
        let low = self.truncate(word, lane);
        self.at.ins().splat(vector_type(lane), low)
    }

    fn count_from(&mut self, first: ir::Value, kernel: &Kernel) -> ir::Value {
        let bytes = (0..kernel.lanes())
            .flat_map(|it| it.to_le_bytes().into_iter().take(kernel.lane.bytes()));
        let constant = self.at.func.dfg.constants.insert(bytes.collect());
        let numbers = self.at.ins().vconst(vector_type(kernel.lane), constant);
        let first = self.splat(first, kernel.lane);
        self.at.ins().iadd(first, numbers)
    }

    fn load_lanes(
        &mut self,
        base: ir::Value,
        offset: i32,
        width: Width,
        kernel: &Kernel,
    ) -> ir::Value {
        let bytes = width.bytes() * kernel.lanes();
        if bytes == Kernel::VECTOR_BYTES {
            return self.at.ins().load(vector_type(width), TRUSTED, base, offset);
        }
        let whole = Type::int_with_byte_size(bytes as u16).expect("there is such a type");
        let packed = self.at.ins().load(whole, TRUSTED, base, offset);
        let holder = whole.by((Kernel::VECTOR_BYTES / bytes) as u32).expect("there is such a type");
        let packed = self.at.ins().splat(holder, packed);
        let narrow = self.at.ins().bitcast(vector_type(width), IN_ORDER, packed);
        let doublings = (kernel.lane.bytes() / width.bytes()).ilog2();
        (0..doublings).fold(narrow, |vector, _| match width == width.with_sign(true) {
            true => self.at.ins().swiden_low(vector),
            false => self.at.ins().uwiden_low(vector),
        })
    }

    /// On vectors, or for integers also on single lanes.
    fn lane_op(&mut self, op: LaneOp, x: ir::Value, y: ir::Value) -> ir::Value {
        let ins = self.at.ins();
        match op {
            LaneOp::Min => ins.smin(x, y),
            LaneOp::Max => ins.smax(x, y),
            LaneOp::Plain(BinaryOp::Float(op, precision)) => {
                self.float_lane_op(op, precision, x, y)
            }
            LaneOp::Plain(op) => self.operation(op, x, y),
        }
    }

    fn float_lane_op(
        &mut self,
        op: FloatBinaryOp,
        precision: Precision,
        x: ir::Value,
        y: ir::Value,
    ) -> ir::Value {
        let (integers, floats) = (
            self.at.func.dfg.value_type(x),
            if precision == Precision::Single { F32X4 } else { F64X2 },
        );
        let [x, y] = [x, y].map(|it| self.at.ins().bitcast(floats, IN_ORDER, it));
        let result = self.operation(BinaryOp::Float(op, precision), x, y);
        self.at.ins().bitcast(integers, IN_ORDER, result)
    }
}
