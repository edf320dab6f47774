package diff

import (
	"slices"
	"strconv"
	"strings"

	"konverge/internal/manifest"
	"konverge/internal/schema"
)

// movedBySetting reports whether AWS has moved a value because a setting beside it asks for that.
func (c *comparer) movedBySetting(f field) bool {
	if len(f.path) != 1 || c.edited(f) || c.stayed(f.path, f.live) {
		return false
	}
	wanted, _ := manifest.Text(f.desired)
	found, _ := manifest.Text(f.live)
	// What is in AWS is the setting that has had its effect, even if the spec is about to change it.
	setting := func(name string) (text string, known bool) {
		text, _ = manifest.Text(member(f.parent.live, name))
		return text, f.parent.node.Field(name) != nil
	}
	if fact, ok := c.Facts.Upgraded.Find(f.path); ok {
		enabled, known := setting(fact.Setting)
		return known && enabled != "false" && laterMinorVersion(wanted, found)
	}
	if fact, ok := c.Facts.Grown.Find(f.path); ok {
		limit, _ := setting(fact.Setting)
		return ascending(wanted, found, limit)
	}
	return false
}

func ascending(numbers ...string) bool {
	for i := 1; i < len(numbers); i++ {
		low, lowOK := schema.Rational(numbers[i-1])
		high, highOK := schema.Rational(numbers[i])
		if !lowOK || !highOK || low.Cmp(high) > 0 {
			return false
		}
	}
	return true
}

// laterMinorVersion takes the first of two parts for the major version, as in 15.7, and the first two of more, as in 8.0.39.
func laterMinorVersion(wanted, found string) bool {
	from, to := strings.Split(wanted, "."), strings.Split(found, ".")
	major := min(len(to)-1, 2)
	if major < 1 || len(from) < major || !slices.Equal(from[:major], to[:major]) {
		return false
	}
	return slices.CompareFunc(from, to, func(a, b string) int {
		x, errX := strconv.Atoi(a)
		y, errY := strconv.Atoi(b)
		if errX != nil || errY != nil {
			return strings.Compare(a, b)
		}
		return x - y
	}) < 0
}
