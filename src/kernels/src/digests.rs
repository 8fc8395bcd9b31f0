//! The compression functions of MD5, SHA-1 and SHA-2.

use bytemuck::Pod;
use cortado_runtime::jdk::JdkField;
use cortado_runtime::jdk::crypto::{Md5, Sha1, Sha256, Sha512};
use cortado_runtime::object::Object;

use crate::argument::{Array, Instance, kernels};
use crate::{Rows, rows};

pub const ROWS: &[Rows] = rows! {
    "sun/security/provider/MD5" {
        "implCompress0" => md5, WritesArray(Int);
    }
    "sun/security/provider/SHA" {
        "implCompress0" => sha1, WritesArray(Int);
    }
    "sun/security/provider/SHA2" {
        "implCompress0" => sha256, WritesArray(Int);
    }
    "sun/security/provider/SHA5" {
        "implCompress0" => sha512, WritesArray(Long);
    }
};

kernels! {
    fn md5(digest: Instance, input: Array<u8>, from: i32) -> () {
        compress(md5::block_api::compress, digest, &Md5::state, input, from)
    }

    fn sha1(digest: Instance, input: Array<u8>, from: i32) -> () {
        compress(sha1::block_api::compress, digest, &Sha1::state, input, from)
    }

    fn sha256(digest: Instance, input: Array<u8>, from: i32) -> () {
        compress(sha2::block_api::compress256, digest, &Sha256::state, input, from)
    }

    fn sha512(digest: Instance, input: Array<u8>, from: i32) -> () {
        compress(sha2::block_api::compress512, digest, &Sha512::state, input, from)
    }
}

#[inline(always)]
fn compress<Word: Pod, const WORDS: usize, const BLOCK: usize>(
    function: impl Fn(&mut [Word; WORDS], &[[u8; BLOCK]]),
    digest: Instance,
    state: &JdkField<Object>,
    input: Array<u8>,
    from: i32,
) -> Option<()> {
    function(digest.array(state)?.all_mut()?.first_chunk_mut()?, input.part(from, BLOCK as i32)?.as_chunks().0);
    Some(())
}
