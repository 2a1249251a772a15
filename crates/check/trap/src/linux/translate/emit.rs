//! Writing the translation of a basic block.
//!
//! Between two of the program's instructions, the registers and the flags are the program's. Our
//! own code uses only `rax`, `rcx` and the flags, which it first saves in [`Saved`].

use super::instruction::{Address, Elements, Flow, Instruction, Target, Use};
use crate::platform::gather::Gather;
use crate::platform::sys::{self, PAGE};

const RAX: u8 = 0;
const RCX: u8 = 1;
const HALT: u8 = 0xf4;
/// The length of [`Emitter::save`] and [`Emitter::go_to`] together.
const EDGE: u8 = 40;

/// What translated code reads and writes.
#[repr(C)]
pub(super) struct Saved {
    pub rax: u64,
    pub rcx: u64,
    /// The overflow flag in the first byte, and the low byte of the flags in the second.
    pub flags: u64,
    /// The register that holds a relative operand's address.
    pub spare: u64,
    /// Where the last jump went, and how many more may be taken.
    pub target: u64,
    pub fuel: i64,
    pub thread_base: u64,
    /// The addresses of two tables of pairs, indexed by the low 16 bits of their keys: a block's
    /// address and its translation's, probed linearly; and an open page's and its distances'.
    pub blocks: u64,
    pub pages: u64,
    /// The indices of a gather.
    pub indices: [u8; 32],
}

/// Why translated code has faulted, and so where the program's registers are.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(super) enum Exit {
    /// A copied instruction has faulted. The registers are in place, but for a spare one.
    Copy,
    /// The stack or a jump's operand is out of reach.
    Transfer,
    /// The instruction must run in place: it uses watched bytes, or is not listed.
    InPlace,
    SystemCall,
    /// The handler is to check a string instruction. If all is well, the code goes on after the halt.
    String,
    /// The program has changed its code.
    Stale,
    /// [`Saved::target`] has no translation, or the fuel is spent.
    Dispatch,
}

/// What is known of an instruction of ours that can fault.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Mark {
    pub pc: u64,
    pub exit: Exit,
    /// The spare register, or 0.
    pub spare: u8,
    pub elements: Elements,
}

/// The code starts with [`Emitter::dispatcher`].
pub(super) struct Emitter<'a> {
    pub code: &'a mut [u8],
    pub marks: &'a mut [Mark],
    pub saved: &'a Saved,
    pub at: usize,
}

impl Emitter<'_> {
    fn bytes(&mut self, bytes: &[u8]) {
        for byte in bytes {
            // SAFETY: it is a reference. A plain loop would become a call of `memcpy`.
            unsafe { std::ptr::from_mut(&mut self.code[self.at]).write_volatile(*byte) };
            self.at += 1;
        }
    }

    /// An instruction that ends with the distance to `address`.
    fn relative(&mut self, start: &[u8], address: u64) {
        self.bytes(start);
        let end = sys::address(self.code.as_ptr()) + self.at as u64 + 4;
        self.bytes(&(address.wrapping_sub(end) as u32).to_le_bytes());
    }

    fn jump(&mut self, start: &[u8], offset: usize) {
        self.relative(start, sys::address(self.code.as_ptr()) + offset as u64);
    }

    fn store(&mut self, register: u8, word: &u64) {
        self.relative(&[0x48, 0x89, register << 3 | 5], sys::address(word));
    }

    fn load(&mut self, register: u8, word: &u64) {
        self.relative(&[0x48, 0x8b, register << 3 | 5], sys::address(word));
    }

    fn constant(&mut self, register: u8, value: u64) {
        self.bytes(&[0x48, 0xb8 | register]);
        self.bytes(&value.to_le_bytes());
    }

    fn mark(&mut self, pc: u64, exit: Exit, spare: u8) {
        let mark = &mut self.marks[self.at];
        (mark.pc, mark.exit, mark.spare) = (pc, exit, spare);
    }

    fn halt(&mut self, pc: u64, exit: Exit) {
        self.mark(pc, exit, 0);
        self.bytes(&[HALT]);
    }

    fn save(&mut self) {
        self.store(RAX, &self.saved.rax);
        self.store(RCX, &self.saved.rcx);
        self.bytes(&[0x9f, 0x0f, 0x90, 0xc0]); // lahf; seto al
        self.store(RAX, &self.saved.flags);
    }

    fn reload(&mut self) {
        self.load(RAX, &self.saved.rax);
        self.load(RCX, &self.saved.rcx);
    }

    fn restore(&mut self) {
        self.load(RAX, &self.saved.flags);
        self.bytes(&[0x04, 0x7f, 0x9e]); // add al, 127; sahf
        self.reload();
    }

    /// Makes `rax` the address of the pair for its low 16 bits.
    fn index(&mut self, table: &u64) {
        self.bytes(&[0x0f, 0xb7, 0xc0, 0xc1, 0xe0, 4]); // movzx eax, ax; shl eax, 4
        self.relative(&[0x48, 0x03, 0x05], sys::address(table)); // add rax, [table]
    }

    /// Goes to the translation of the address in `rcx`.
    pub fn dispatcher(&mut self) {
        self.store(RCX, &self.saved.target);
        self.bytes(&[0x89, 0xc8]); // mov eax, ecx
        self.index(&self.saved.blocks);
        self.relative(&[0x48, 0xff, 0x0d], sys::address(&self.saved.fuel)); // dec [fuel]
        self.bytes(&[0x78, 20]); // js out
        self.bytes(&[0x48, 0x83, 0x38, 0, 0x74, 14]); // probe: cmp qword [rax], 0; je out
        self.bytes(&[0x48, 0x83, 0xc0, 16]); // add rax, 16
        self.bytes(&[0x48, 0x3b, 0x48, 0xf0, 0x75, 0xf0]); // cmp rcx, [rax - 16]; jne probe
        self.bytes(&[0x90, 0xff, 0x60, 0xf8]); // jmp [rax - 8]
        self.halt(0, Exit::Dispatch);
    }

    /// Puts an address in `rcx`.
    fn address(&mut self, address: Address) {
        match address {
            Address::Fixed(address) => self.constant(RCX, address),
            Address::Sum {
                base,
                index,
                displacement,
                is_thread_local,
            } => {
                self.reload();
                let (mode, base) = base.map_or((0, 5), |base| (0x80, base));
                let (index, scale) = index.unwrap_or((4, 0));
                let rex = 0x48 | index >> 3 << 1 | base >> 3;
                let sib = scale << 6 | (index & 7) << 3 | base & 7;
                self.bytes(&[rex, 0x8d, mode | RCX << 3 | 4, sib]); // lea rcx, [...]
                self.bytes(&displacement.to_le_bytes());
                if is_thread_local {
                    self.relative(&[0x48, 0x03, 0x0d], sys::address(&self.saved.thread_base));
                }
            }
        }
    }

    /// Halts if the access would reach a watched byte of an open page.
    fn check(&mut self, pc: u64, access: Use) {
        self.address(access.address);
        self.check_address(pc, access);
    }

    /// The same for each lane of a gather, whatever its mask.
    fn check_lanes(&mut self, pc: u64, access: Use, gather: Gather, lanes: u8) {
        let (indices, number) = (sys::address(&self.saved.indices), gather.indices);
        let spill = [0xc5, 0xfe ^ number >> 3 << 7, 0x7f, (number & 7) << 3 | 5];
        self.relative(&spill, indices); // vmovdqu [indices], ymm
        for lane in 0..lanes {
            self.address(access.address);
            let opcode = if gather.index_width == 4 { 0x63 } else { 0x8b };
            let index = indices + u64::from(lane * gather.index_width);
            self.relative(&[0x48, opcode, 0x05], index); // movsxd or mov rax, [index]
            self.bytes(&[0x48, 0x8d, 0x0c, gather.scale << 6 | RCX]); // lea rcx, [rcx + rax * scale]
            self.check_address(pc, access);
        }
    }

    /// The same for the address in `rcx`.
    fn check_address(&mut self, pc: u64, access: Use) {
        self.bytes(&[0x89, 0xc8, 0xc1, 0xe8, 12]); // mov eax, ecx; shr eax, 12
        self.index(&self.saved.pages);
        self.bytes(&[0x48, 0x2b, 0x08]); // sub rcx, [rax]
        self.bytes(&[0x48, 0x81, 0xf9, 0, 0x10, 0, 0, 0x73, 14]); // cmp rcx, 4096; jae fine
        self.bytes(&[0x48, 0x03, 0x48, 8]); // add rcx, [rax + 8]
        // A null pointer matches an empty pair, and faults here.
        self.mark(pc, Exit::InPlace, 0);
        self.bytes(&[0x80, 0xb9]); // cmp byte [rcx + side], width
        self.bytes(&(u32::from(access.is_store) * PAGE as u32).to_le_bytes());
        self.bytes(&[access.width, 0x73, 1]); // jae fine
        self.mark(pc, Exit::InPlace, 0);
        self.bytes(&[HALT]);
    }

    fn target(&mut self, pc: u64, target: Target) {
        match target {
            Target::Fixed(address) => self.constant(RCX, address),
            Target::Register(number) => {
                self.reload();
                self.bytes(&[0x48 | number >> 3, 0x8b, 0xc8 | number & 7]); // mov rcx, register
            }
            Target::Memory(address) => {
                self.address(address);
                self.mark(pc, Exit::Transfer, 0);
                self.bytes(&[0x48, 0x8b, 0x09]); // mov rcx, [rcx]
            }
        }
    }

    fn go_to(&mut self, address: u64) {
        self.constant(RCX, address);
        self.jump(&[0xe9], 0);
    }

    /// Ends a block that goes on at `pc`.
    pub fn fall_through(&mut self, pc: u64) {
        self.save();
        self.go_to(pc);
    }

    /// Ends a block at an instruction that has no translation.
    pub fn give_up(&mut self, pc: u64) {
        self.save();
        self.halt(pc, Exit::InPlace);
    }

    /// Translates the instruction with these `bytes`, and says whether its block goes on.
    pub fn instruction(&mut self, pc: u64, it: &Instruction, bytes: &[u8]) -> bool {
        let (next, uses_memory) = (pc + it.len, it.operand.is_some() || it.stack.is_some());
        if uses_memory || !matches!(it.flow, Flow::Next | Flow::Branch(..)) {
            self.save();
        }
        it.operand.inspect(|access| match it.gather.zip(it.lanes) {
            Some((gather, lanes)) => self.check_lanes(pc, *access, gather, lanes.count),
            None => self.check(pc, *access),
        });
        it.stack.inspect(|access| self.check(pc, *access));
        match it.flow {
            Flow::Next => {
                if uses_memory {
                    self.restore();
                }
                self.copy(pc, it, bytes);
                return true;
            }
            Flow::String(elements) => {
                self.marks[self.at].elements = elements;
                self.halt(pc, Exit::String);
                self.restore();
                self.copy(pc, it, bytes);
                return true;
            }
            Flow::Branch(opcode, target) => {
                self.bytes(&[opcode, EDGE]);
                self.fall_through(next);
                self.fall_through(target);
                return false;
            }
            Flow::SystemCall => self.halt(pc, Exit::SystemCall),
            Flow::Jump(target) => self.target(pc, target),
            Flow::Call(target) => {
                self.target(pc, target);
                self.constant(RAX, next);
                self.mark(pc, Exit::Transfer, 0);
                self.bytes(&[0x50]); // push rax
            }
            Flow::Return => {
                self.reload();
                self.mark(pc, Exit::Transfer, 0);
                self.bytes(&[0x59]); // pop rcx
            }
        }
        self.jump(&[0xe9], 0);
        false
    }

    fn copy(&mut self, pc: u64, it: &Instruction, bytes: &[u8]) {
        if let Some(relative) = it.relative {
            self.store(relative.spare, &self.saved.spare);
            self.constant(relative.spare, relative.address);
        }
        self.mark(pc, Exit::Copy, it.relative.map_or(0, |it| it.spare));
        let Some(relative) = it.relative else {
            return self.bytes(bytes);
        };
        let (before, rest) = bytes.split_at(relative.modrm.into());
        self.bytes(before);
        self.bytes(&[0x40 | rest[0] & 0x38 | relative.spare, 0]);
        self.bytes(&rest[5..]);
        self.load(relative.spare, &self.saved.spare);
    }

    /// Writes a block's entry, which makes sure that the program still has the aligned `words`
    /// around `pc`, and goes on at `body`. Gives its offset.
    pub fn entry(&mut self, pc: u64, words: &[[u8; 8]], body: usize) -> usize {
        let stale = self.at;
        self.halt(pc, Exit::Stale);
        let entry = self.at;
        for (address, word) in (pc & !7..).step_by(8).zip(words) {
            self.mark(pc, Exit::Stale, 0);
            self.bytes(&[0x48, 0xa1]); // mov rax, [address]
            self.bytes(&address.to_le_bytes());
            self.constant(RCX, u64::from_le_bytes(*word));
            self.bytes(&[0x48, 0x39, 0xc8]); // cmp rax, rcx
            self.jump(&[0x0f, 0x85], stale);
        }
        self.restore();
        self.jump(&[0xe9], body);
        entry
    }
}
