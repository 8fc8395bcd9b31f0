//! Linux, as a virtual machine needs it.
