package diff

import (
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"konverge/internal/facts"
	"konverge/internal/manifest"
	"konverge/internal/resource"
	"konverge/internal/schema"
)

// kinship is how surely one value is only another spelling of another.
type kinship int

const (
	// different values are never one.
	different kinship = iota
	// unrelated texts have nothing in common, as an alias and its ARN may not.
	unrelated
	// related texts look like one rewritten, though an edit could have made the same difference.
	related
	// equalInMeaning is known by a general rule.
	equalInMeaning
)

// kinship judges a wanted value and a live one that are not equivalent.
func (c *comparer) kinship(f field) kinship {
	wanted, found := fromText(f.desired), fromText(f.live)
	if isObject(wanted) || isList(wanted) {
		return documentKinship(wanted, found)
	}
	if only := elements(found); len(only) == 1 && equalJSON(wanted, only[0], true) {
		return equalInMeaning
	}
	a, _ := manifest.Text(wanted)
	b, isScalar := manifest.Text(found)
	_, isText := wanted.(string)
	switch {
	case !isScalar || b == "":
		return different
	case isARNOf(a, b), isARNOf(b, a):
		return equalInMeaning
	case sameMeaning(f.name(), a, b) && c.isFreeText(f):
		return related
	case sameMeaning(f.name(), a, b):
		return equalInMeaning
	case strings.EqualFold(a, b):
		return c.caseKinship(f, a, b)
	case !isText || differentInSubstance(f.node, a, b):
		return different
	case hasWordsOf(a, b) || hasWordsOf(b, a) || strings.EqualFold(a, "latest"):
		return related
	}
	return unrelated
}

// name is the property that a field is, or is an element of.
func (f field) name() string {
	properties := f.properties()
	return properties[len(properties)-1]
}

// isFreeText reports whether people choose every character of a field, so that no other spelling is known to mean the same.
func (c *comparer) isFreeText(f field) bool {
	isMapValue := !f.isElement() && f.parent.node.Field(f.name()) == nil && f.parent.node.Values() != nil
	return isMapValue || c.Facts.FreeText.Has(f.properties())
}

// caseKinship allows for people, who may have changed only the case of a text and meant it.
func (c *comparer) caseKinship(f field, wanted, found string) kinship {
	folded := found == strings.ToLower(wanted) || found == strings.ToUpper(wanted)
	chosenByPeople := c.isFreeText(f) || strings.ContainsFunc(wanted, unicode.IsSpace)
	if c.createOnly(f.path) || inEnum(f.node, found) || folded && !chosenByPeople {
		return equalInMeaning
	}
	return related
}

func inEnum(node *schema.Node, text string) bool {
	return node != nil && slices.Contains(node.Enum, any(text))
}

var (
	ec2ID       = regexp.MustCompile(`^[a-z]+(-[a-z]+)*-[0-9a-f]{8,17}$`)
	rate        = regexp.MustCompile(`^rate\((\d+) (minute|hour|day)s?\)$`)
	minutesIn   = map[string]int{"minute": 1, "hour": 60, "day": 24 * 60}
	switchWords = []string{"true", "false", "on", "off", "yes", "no", "enabled", "disabled", "enable", "disable", "allow", "deny"}
)

// sameMeaning holds the general rules. name is that of the property.
func sameMeaning(name, a, b string) bool {
	switch {
	case strings.TrimSpace(a) == strings.TrimSpace(b), sameNumber(a, b) && !strings.HasSuffix(name, "Version"):
		return true
	case strings.HasSuffix(name, "Version") && strings.HasPrefix(b, a+"."):
		return true
	case strings.Contains(a, ".") && strings.EqualFold(strings.TrimSuffix(a, "."), strings.TrimSuffix(b, ".")) && len(a) != len(b):
		return true // A domain name, with and without the root.
	case facts.SameProtocol(name, a, b):
		return true
	}
	if x, y := minutesOf(a), minutesOf(b); x > 0 {
		return x == y
	}
	x, isRange := addressRange(a)
	y, _ := addressRange(b)
	return isRange && x == y
}

func isARNOf(arn, name string) bool {
	return strings.HasPrefix(arn, "arn:") && name != "" && (strings.HasSuffix(arn, "/"+name) || strings.HasSuffix(arn, ":"+name))
}

func minutesOf(expression string) int {
	match := rate.FindStringSubmatch(expression)
	if match == nil {
		return 0
	}
	count, _ := strconv.Atoi(match[1])
	return count * minutesIn[match[2]]
}

func addressRange(text string) (netip.Prefix, bool) {
	if address, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(address, address.BitLen()), true
	}
	prefix, err := netip.ParsePrefix(text)
	return prefix.Masked(), err == nil
}

// differentInSubstance is for two values of a kind that AWS has no cause to respell, once sameMeaning has said no.
func differentInSubstance(node *schema.Node, a, b string) bool {
	kinds := []func(string) bool{
		func(text string) bool { _, ok := schema.Rational(text); return ok },
		func(text string) bool { _, ok := addressRange(text); return ok },
		func(text string) bool { return slices.Contains(switchWords, strings.ToLower(text)) },
		func(text string) bool { return minutesOf(text) > 0 },
		func(text string) bool { return inEnum(node, text) },
		ec2ID.MatchString,
	}
	return b == "*" || otherARN(a, b) || slices.ContainsFunc(kinds, func(is func(string) bool) bool { return is(a) && is(b) })
}

// otherARN reports whether two ARNs name different things. AWS may add a version or a wildcard to one, or resolve an alias.
func otherARN(a, b string) bool {
	bothARNs := strings.HasPrefix(a, "arn:") && strings.HasPrefix(b, "arn:")
	qualified := strings.HasPrefix(b, a+":") || strings.HasPrefix(a, b+":") || strings.TrimSuffix(a, "/") == strings.TrimSuffix(b, "/")
	return bothARNs && !qualified && !strings.Contains(a, ":alias/")
}

// hasWordsOf reports whether a text has every word of another.
func hasWordsOf(text, other string) bool {
	words := func(text string) []string {
		return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	}
	have, needed := words(text), words(other)
	return len(needed) > 0 && !slices.ContainsFunc(needed, func(word string) bool { return !slices.Contains(have, word) })
}

// documentKinship is for JSON that is compared whole. AWS may fill in keys, but a key added to a policy changes what it allows.
func documentKinship(wanted, found any) kinship {
	if isPolicy(wanted) || isPolicy(found) || !contains(found, wanted) {
		return different
	}
	return related
}

// contains reports whether a document is another with keys added, and with its lists of scalars in any order.
func contains(document, part any) bool {
	switch part := part.(type) {
	case resource.Fields:
		if isPolicy(part) {
			return equivalent(part, document)
		}
		return isObject(document) && !slices.ContainsFunc(keysOf(part), func(name string) bool { return !contains(member(document, name), part[name]) })
	case []any:
		items := elements(document)
		sameSet := slices.Equal(asSet(part, fingerprint), asSet(items, fingerprint))
		return len(items) == len(part) && (sameSet || slices.EqualFunc(items, part, contains))
	}
	return equalJSON(part, document, true) || document == nil && isZero(part)
}
