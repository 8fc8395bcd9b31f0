//! AES, its counter and chaining modes, GHASH and ChaCha20.
//!
//! AES uses the processor's instructions directly, as it must work from the round keys that the library has expanded.

use std::arch::x86_64::*;

use bytemuck::cast;
use chacha20::ChaCha20;
use chacha20::cipher::{KeyIvInit, StreamCipher, StreamCipherSeek};
use cortado_runtime::jdk::crypto::{Aes, BlockChaining, CounterMode, FeedbackCipher};
use ghash::GHash;
use ghash::universal_hash::UniversalHash;

use crate::argument::{Array, Instance, kernels};
use crate::{Rows, rows};

pub const ROWS: &[Rows] = rows! {
    "com/sun/crypto/provider/AESCrypt" {
        "implEncryptBlock" => encrypt_block, WritesArray(Byte);
        "implDecryptBlock" => decrypt_block, WritesArray(Byte);
    }
    "com/sun/crypto/provider/CounterMode" {
        "implCrypt" => apply_counter_mode, Writes;
    }
    "com/sun/crypto/provider/CipherBlockChaining" {
        "implEncrypt" => encrypt_chained, WritesArray(Byte);
        "implDecrypt" => decrypt_chained, WritesArray(Byte);
    }
    "com/sun/crypto/provider/GHASH" {
        "processBlocks" => ghash_blocks, WritesArray(Long);
    }
    "com/sun/crypto/provider/ChaCha20Cipher" {
        "implChaCha20Block" => chacha20_blocks, WritesArray(Byte);
    }
};

const BLOCK: usize = 16;
/// This many blocks hide the latency of a round.
const AT_ONCE: usize = 8;
const MOST_ROUND_KEYS: usize = 15;

type Block = [u8; BLOCK];

pub fn are_supported() -> bool {
    is_x86_feature_detected!("aes") && is_x86_feature_detected!("ssse3")
}

/// The library's round keys: big-endian words. Making one shows that the processor has the instructions.
#[derive(Clone, Copy)]
struct RoundKeys(&'static [[u32; 4]]);

impl RoundKeys {
    #[inline]
    fn of(cipher: Instance) -> Option<RoundKeys> {
        let keys = cipher.array::<[u32; 4]>(&Aes::round_keys)?.all()?;
        (matches!(keys.len(), 11 | 13 | MOST_ROUND_KEYS) && are_supported()).then_some(RoundKeys(keys))
    }

    /// Those of the cipher that a mode uses, if it is AES.
    #[inline]
    fn of_mode(mode: Instance) -> Option<RoundKeys> {
        let cipher = mode.object(&FeedbackCipher::embeddedCipher)?;
        (cipher.raw()?.class_word() == Aes::CLASS.loaded()?.address()).then(|| RoundKeys::of(cipher))?
    }

    #[inline]
    #[target_feature(enable = "aes,ssse3")]
    fn key(self, round: usize) -> __m128i {
        _mm_shuffle_epi8(cast(self.0[round]), _mm_setr_epi8(3, 2, 1, 0, 7, 6, 5, 4, 11, 10, 9, 8, 15, 14, 13, 12))
    }

    #[inline]
    #[target_feature(enable = "aes,ssse3")]
    fn encrypt<const N: usize>(self, mut blocks: [Block; N]) -> [Block; N] {
        let last = self.0.len() - 1;
        for block in &mut blocks {
            *block = cast(_mm_xor_si128(cast(*block), self.key(0)));
        }
        for round in 1..last {
            for block in &mut blocks {
                *block = cast(_mm_aesenc_si128(cast(*block), self.key(round)));
            }
        }
        for block in &mut blocks {
            *block = cast(_mm_aesenclast_si128(cast(*block), self.key(last)));
        }
        blocks
    }

    /// The library keeps the last key of the inverse cipher first.
    #[inline]
    #[target_feature(enable = "aes,ssse3")]
    fn decrypt<const N: usize>(self, mut blocks: [Block; N]) -> [Block; N] {
        for block in &mut blocks {
            *block = cast(_mm_xor_si128(cast(*block), self.key(1)));
        }
        for round in 2..self.0.len() {
            for block in &mut blocks {
                *block = cast(_mm_aesdec_si128(cast(*block), self.key(round)));
            }
        }
        for block in &mut blocks {
            *block = cast(_mm_aesdeclast_si128(cast(*block), self.key(0)));
        }
        blocks
    }

    #[target_feature(enable = "aes,ssse3")]
    fn encrypt_chain(self, last: &mut Block, blocks: &mut [Block]) {
        *last = blocks.iter_mut().fold(*last, |mut chained, block| {
            combine(&mut chained, block);
            [*block] = self.encrypt([chained]);
            *block
        });
    }

    #[target_feature(enable = "aes,ssse3")]
    fn decrypt_chain<const N: usize>(self, last: &mut Block, blocks: &mut [Block; N]) {
        for (mut plain, block) in self.decrypt(*blocks).into_iter().zip(blocks) {
            combine(&mut plain, last);
            *last = std::mem::replace(block, plain);
        }
    }

    /// Combines `data` with the key stream from `counter` on. Returns the last block of the stream.
    #[target_feature(enable = "aes,ssse3")]
    fn apply_stream(self, counter: &mut u128, data: &mut [u8]) -> Option<Block> {
        let mut next = || std::mem::replace(counter, counter.wrapping_add(1)).to_be_bytes();
        let (strides, rest) = data.as_chunks_mut::<{ AT_ONCE * BLOCK }>();
        for stride in strides {
            combine(stride, self.encrypt::<AT_ONCE>(std::array::from_fn(|_| next())).as_flattened());
        }
        let mut last = None;
        for part in rest.chunks_mut(BLOCK) {
            combine(part, last.insert(self.encrypt([next()])[0]));
        }
        last
    }
}

#[inline(always)]
fn combine(data: &mut [u8], stream: &[u8]) {
    data.iter_mut().zip(stream).for_each(|(byte, key)| *byte ^= key);
}

#[inline(always)]
fn transform_block(
    input: Array<u8>,
    from: i32,
    output: Array<u8>,
    to: i32,
    how: impl FnOnce(Block) -> Block,
) -> Option<()> {
    let block = how(*input.part(from, BLOCK as i32)?.first_chunk()?);
    output.part_mut(to, BLOCK as i32).map(|output| output.copy_from_slice(&block))
}

/// The keys of a chaining mode and its last block of cipher text, if `length` is whole blocks.
#[inline(always)]
fn chain_of(mode: Instance, length: i32) -> Option<(RoundKeys, &'static mut Block)> {
    let last = mode.array(&BlockChaining::last_block)?.all_mut()?.try_into().ok();
    RoundKeys::of_mode(mode).zip(last).filter(|_| length % BLOCK as i32 == 0)
}

kernels! {
    fn encrypt_block(cipher: Instance, input: Array<u8>, from: i32, output: Array<u8>, to: i32) -> () {
        let keys = RoundKeys::of(cipher)?;
        // SAFETY: there are round keys, so there are the instructions.
        transform_block(input, from, output, to, |block| unsafe { keys.encrypt([block])[0] })
    }

    fn decrypt_block(cipher: Instance, input: Array<u8>, from: i32, output: Array<u8>, to: i32) -> () {
        let keys = RoundKeys::of(cipher)?;
        // SAFETY: as above.
        transform_block(input, from, output, to, |block| unsafe { keys.decrypt([block])[0] })
    }

    /// The mode keeps the last block of the key stream, of which `used` bytes are spent.
    fn apply_counter_mode(mode: Instance, input: Array<u8>, from: i32, length: i32, output: Array<u8>, to: i32) -> i32 {
        let keys = RoundKeys::of_mode(mode)?;
        let counter: &mut Block = mode.array(&CounterMode::counter)?.all_mut()?.try_into().ok()?;
        let stream: &mut Block = mode.array(&CounterMode::encryptedCounter)?.all_mut()?.try_into().ok()?;
        let used = mode.field(&CounterMode::used)?;
        let left_over = stream.get(usize::try_from(*used).ok()?..)?;
        let data = input.copy_to(from, output, to, length)?;
        let (head, tail) = data.split_at_mut(left_over.len().min(data.len()));
        combine(head, left_over);
        *used += head.len() as i32;
        let mut count = u128::from_be_bytes(*counter);
        // SAFETY: as above.
        let last = unsafe { keys.apply_stream(&mut count, tail) };
        *counter = count.to_be_bytes();
        if let Some(last) = last.filter(|_| tail.len() % BLOCK != 0) {
            (*stream, *used) = (last, (tail.len() % BLOCK) as i32);
        }
        Some(length)
    }

    fn encrypt_chained(mode: Instance, input: Array<u8>, from: i32, length: i32, output: Array<u8>, to: i32) -> i32 {
        let (keys, last) = chain_of(mode, length)?;
        // SAFETY: as above.
        unsafe { keys.encrypt_chain(last, input.copy_to(from, output, to, length)?.as_chunks_mut().0) };
        Some(length)
    }

    fn decrypt_chained(mode: Instance, input: Array<u8>, from: i32, length: i32, output: Array<u8>, to: i32) -> i32 {
        let (keys, last) = chain_of(mode, length)?;
        let (strides, rest) = input.copy_to(from, output, to, length)?.as_chunks_mut().0.as_chunks_mut::<AT_ONCE>();
        // SAFETY: as above.
        unsafe {
            strides.iter_mut().for_each(|stride| keys.decrypt_chain(last, stride));
            rest.iter_mut().for_each(|block| keys.decrypt_chain(last, std::array::from_mut(block)));
        }
        Some(length)
    }

    fn ghash_blocks(data: Array<u8>, from: i32, blocks: i32, state: Array<u64>, subkey: Array<u64>) -> () {
        let as_block = |&[high, low]: &[u64; 2]| u128::from(high) << 64 | u128::from(low);
        let (state, subkey) = (state.all_mut()?.first_chunk_mut()?, as_block(subkey.all()?.first_chunk()?));
        if let Some((first, rest)) = data.part(from, blocks.checked_mul(BLOCK as i32)?)?.split_first_chunk() {
            // A hash that starts from zero goes on from the old state if that is added to its first block.
            let mut hash = GHash::new(&subkey.to_be_bytes().into());
            hash.update_padded(&(u128::from_be_bytes(*first) ^ as_block(state)).to_be_bytes());
            hash.update_padded(rest);
            let sum = u128::from_be_bytes(hash.finalize().into());
            *state = [(sum >> 64) as u64, sum as u64];
        }
        Some(())
    }

    /// Makes several blocks of key stream, and counts their bytes.
    fn chacha20_blocks(state: Array<u32>, stream: Array<u8>) -> i32 {
        const LENGTH: i32 = 256;
        let (state, stream): (&[u32; 16], _) = (state.all()?.first_chunk()?, stream.part_mut(0, LENGTH)?);
        let mut cipher = ChaCha20::new_from_slices(bytemuck::cast_slice(&state[4..12]), bytemuck::cast_slice(&state[13..])).ok()?;
        cipher.try_seek(u64::from(state[12]) * 64).ok()?;
        cipher.try_write_keystream(stream).ok().map(|()| LENGTH)
    }
}
