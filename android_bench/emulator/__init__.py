"""The real ARM64 LiteRT runtime on qemu's Cortex-A53, counting instructions."""
