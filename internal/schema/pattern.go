package schema

import (
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/dlclark/regexp2/v2"
)

var (
	matchers sync.Map // pattern to func(string) bool
	// javaOnly finds what Java, which AWS validates with, reads differently:
	// class intersections, nested classes and surrogate ranges.
	javaOnly = regexp.MustCompile(`&&|(^|[^\\])\[([^\]\\]|\\.)*\[([^\]\\]|\\.)*\]([^\[\]\\]|\\.)*\]|\\u[dD][89a-fA-F]`)
)

// Matches reports whether a schema's pattern is found in the text. A pattern
// that cannot be evaluated as AWS would matches everything.
func Matches(pattern, text string) bool {
	if pattern == "" {
		return true
	}
	matcher, ok := matchers.Load(pattern)
	if !ok {
		matcher, _ = matchers.LoadOrStore(pattern, compile(pattern))
	}
	return matcher.(func(string) bool)(text)
}

func compile(pattern string) func(string) bool {
	if javaOnly.MatchString(pattern) {
		return func(string) bool { return true }
	}
	if linear, err := regexp.Compile(pattern); err == nil {
		// Java's "$" also matches before a final line break.
		return func(text string) bool {
			return linear.MatchString(text) || linear.MatchString(strings.TrimSuffix(text, "\n"))
		}
	}
	backtracking, err := regexp2.Compile(pattern)
	if err != nil {
		return func(string) bool { return true }
	}
	backtracking.MatchTimeout = 200 * time.Millisecond
	return func(text string) bool {
		matched, err := backtracking.MatchString(text)
		return matched || err != nil
	}
}
