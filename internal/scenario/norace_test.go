//go:build !race

package scenario

const slowdown = 1
