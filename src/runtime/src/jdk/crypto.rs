//! The state of the digests and ciphers whose inner loops the VM replaces.

super::jdk_table! {
    Md5 = "sun/security/provider/MD5" {
        field state: Object;
    }
    Sha1 = "sun/security/provider/SHA" {
        field state: Object;
    }
    Sha256 = "sun/security/provider/SHA2" {
        field state: Object;
    }
    Sha512 = "sun/security/provider/SHA5" {
        field state: Object;
    }
    Aes = "com/sun/crypto/provider/AESCrypt" {
        field round_keys as "K": Object;
    }
    FeedbackCipher = "com/sun/crypto/provider/FeedbackCipher" {
        field embeddedCipher: Object;
    }
    BlockChaining = "com/sun/crypto/provider/CipherBlockChaining" {
        field last_block as "r": Object;
    }
    CounterMode = "com/sun/crypto/provider/CounterMode" {
        field counter: Object;
        field encryptedCounter: Object;
        field used: i32;
    }
}
