//go:build race

package scenario

// slowdown is how many times fewer samples a sampled test takes under the race
// detector, which makes it about ten times slower.
const slowdown = 20
