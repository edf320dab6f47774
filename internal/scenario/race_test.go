//go:build race

package scenario

// slowdown is about how much slower the race detector makes a test. The
// sampled tests take that many times fewer samples under it.
const slowdown = 10
