"""Private: learns a gate and a canonical format from recorded replies, for `samesay tune`."""
