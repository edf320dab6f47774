package sample

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"

	"konverge/internal/schema"
)

const (
	letters = "abcdefghijklmnopqrstuvwxyz"
	// plainest orders characters by how unlikely they are to upset anything.
	plainest = letters + "0123456789" + "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

func (g *generator) word(length int) string {
	word := make([]byte, length)
	for i := range word {
		word[i] = letters[g.rand.IntN(len(letters))]
	}
	return string(word)
}

// text makes a string that fits the lengths and the pattern, or gives nil.
func (g *generator) text(k schema.Keywords) any {
	longest := 1 << 20
	if k.MaxLength != nil {
		longest = int(min(*k.MaxLength, 1<<20))
	}
	first := g.word(min(max(k.MinLength, 10), longest))
	switch k.Format {
	case "date-time":
		first = fmt.Sprintf("2030-01-%02dT00:00:00Z", 1+g.rand.IntN(28))
	case "uri":
		first = "https://example.com/" + first
	}
	matches := matcher(k.Pattern)
	fits := func(text string) bool {
		length := utf8.RuneCountInString(text)
		return length >= max(k.MinLength, 1) && length <= longest && matches(text) && schema.Matches(k.Pattern, text)
	}
	if fits(first) {
		return first
	}
	tree, err := syntax.Parse(simplify(k.Pattern), syntax.Perl)
	if err != nil {
		return nil
	}
	for try := range 30 {
		var out strings.Builder
		g.expand(&out, tree, pick(g, []int{8, 8, 4, 1, k.MinLength / 2, k.MinLength}[:min(try+1, 6)]))
		padding := g.word(max(k.MinLength-out.Len(), 0))
		for _, text := range []string{out.String(), out.String() + padding} {
			if fits(text) {
				return text
			}
		}
	}
	return nil
}

// matcher is strict where schema.Matches is lax: a pattern that neither engine
// reads matches a guess only because nothing can say otherwise.
func matcher(pattern string) func(string) bool {
	if backtracking, err := regexp2.Compile(pattern); err == nil {
		return func(text string) bool {
			matched, _ := backtracking.MatchString(text)
			return matched
		}
	}
	if linear, err := regexp.Compile(simplify(pattern)); err == nil {
		return linear.MatchString
	}
	return func(string) bool { return true }
}

var (
	unicodeEscape = regexp.MustCompile(`\\u([0-9a-fA-F]{4})`)
	surrogates    = regexp.MustCompile(`(?i)\\ud[89a-f]..-?`)
	repeatLimit   = regexp.MustCompile(`,([0-9]{3,})\}`)
	lookaround    = regexp.MustCompile(`\(\?<?[=!]`)
	javaNames     = strings.NewReplacer(`\p{Alnum}`, `\w`, `\p{Alpha}`, `\pL`, `\p{Print}`, `\w`, `\p{Graph}`, `\w`, `\p{ASCII}`, `\w`,
		`\p{Digit}`, `\d`, `\p{XDigit}`, `\d`, `\Z`, `$`, `(?>`, `(?:`)
)

// simplify rewrites a Java pattern into one that Go can parse. It may match
// more, so what is made from it is checked against the original.
func simplify(pattern string) string {
	for at := lookaround.FindStringIndex(pattern); at != nil; at = lookaround.FindStringIndex(pattern) {
		pattern = pattern[:at[0]] + pattern[groupEnd(pattern, at[0]):]
	}
	pattern = unicodeEscape.ReplaceAllString(surrogates.ReplaceAllString(pattern, ""), `\x{$1}`)
	return javaNames.Replace(repeatLimit.ReplaceAllStringFunc(pattern, func(limit string) string {
		if count, _ := strconv.Atoi(strings.Trim(limit, ",}")); count > 100 {
			return ",}"
		}
		return limit
	}))
}

func groupEnd(pattern string, start int) int {
	depth, inClass := 0, false
	for i := start; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '\\':
			i++
		case c == '[' || c == ']':
			inClass = c == '['
		case inClass:
		case c == '(':
			depth++
		case c == ')':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return len(pattern)
}

// expand writes text that the expression matches, repeating about reach times.
func (g *generator) expand(out *strings.Builder, re *syntax.Regexp, reach int) {
	repeat := func(least, most int) {
		count := max(least, reach)
		if op := re.Sub[0].Op; op != syntax.OpCharClass && op != syntax.OpAnyChar && op != syntax.OpAnyCharNotNL {
			count = least + g.rand.IntN(min(reach, 2)+1)
		}
		if most >= 0 {
			count = min(count, most)
		}
		for range count {
			g.expand(out, re.Sub[0], reach)
		}
	}
	switch re.Op {
	case syntax.OpLiteral:
		out.WriteString(string(re.Rune))
	case syntax.OpCharClass:
		out.WriteRune(g.member(re.Rune))
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		out.WriteString(g.word(1))
	case syntax.OpAlternate:
		g.expand(out, pick(g, re.Sub), reach)
	case syntax.OpStar:
		repeat(0, -1)
	case syntax.OpPlus:
		repeat(1, -1)
	case syntax.OpQuest:
		repeat(0, g.rand.IntN(2))
	case syntax.OpRepeat:
		repeat(re.Min, re.Max)
	default:
		for _, sub := range re.Sub {
			g.expand(out, sub, reach)
		}
	}
}

// member picks a letter or digit from a class, or else its first character.
func (g *generator) member(ranges []rune) rune {
	plain := slices.DeleteFunc([]rune(plainest), func(r rune) bool {
		for i := 0; i < len(ranges); i += 2 {
			if ranges[i] <= r && r <= ranges[i+1] {
				return false
			}
		}
		return true
	})
	switch {
	case len(plain) > 0:
		return pick(g, plain[:min(len(plain), len(letters))])
	case len(ranges) > 0:
		return ranges[0]
	}
	return 'a'
}
