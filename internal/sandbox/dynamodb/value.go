package dynamodb

import (
	"bytes"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"konverge/internal/sandbox/wire"
)

// Item is a map of attributes. Stored items are never changed in place.
type Item map[string]*Value

// Value is an attribute value in its wire form. Exactly one member is set.
type Value struct {
	S    *string  `json:",omitzero"`
	N    *string  `json:",omitzero"`
	B    []byte   `json:",omitzero"`
	BOOL *bool    `json:",omitzero"`
	NULL *bool    `json:",omitzero"`
	M    Item     `json:",omitzero"`
	L    []*Value `json:",omitzero"`
	SS   []string `json:",omitzero"`
	NS   []string `json:",omitzero"`
	BS   [][]byte `json:",omitzero"`
}

const maxDepth = 32

var kinds = [...]string{"S", "N", "B", "BOOL", "NULL", "M", "L", "SS", "NS", "BS"}

// kind names the value's type, or is empty unless it has exactly one.
func (v *Value) kind() (kind string) {
	if v == nil {
		return ""
	}
	for i, set := range [...]bool{v.S != nil, v.N != nil, v.B != nil, v.BOOL != nil, v.NULL != nil,
		v.M != nil, v.L != nil, v.SS != nil, v.NS != nil, v.BS != nil} {
		if set && kind != "" {
			return ""
		}
		if set {
			kind = kinds[i]
		}
	}
	return kind
}

func (v *Value) isSet() bool { return v.SS != nil || v.NS != nil || v.BS != nil }

func (v *Value) members() []string {
	members := slices.Concat(v.SS, v.NS)
	for _, b := range v.BS {
		members = append(members, string(b))
	}
	return members
}

func newSet(kind string, members []string) *Value {
	switch kind {
	case "SS":
		return &Value{SS: members}
	case "NS":
		return &Value{NS: members}
	}
	set := &Value{}
	for _, member := range members {
		set.BS = append(set.BS, []byte(member))
	}
	return set
}

func invalidParameter(format string, args ...any) error {
	return wire.Invalid("One or more parameter values were invalid: "+format, args...)
}

// normalize checks the values of a request and writes their numbers in canonical form.
func (item Item) normalize(depth int) error {
	for name, value := range item {
		if name == "" && depth == 0 {
			return invalidParameter("Empty attribute name")
		}
		if err := value.normalize(depth + 1); err != nil {
			return err
		}
	}
	return nil
}

func (v *Value) normalize(depth int) (err error) {
	switch {
	case depth > maxDepth:
		return wire.Invalid("Nesting Levels have exceeded supported limits")
	case v.kind() == "":
		return wire.Invalid("Supplied AttributeValue must contain exactly one of the supported datatypes")
	case v.NULL != nil && !*v.NULL:
		return invalidParameter("Null attribute value types must have the value of true")
	case v.N != nil:
		*v.N, err = canonicalNumber(*v.N)
		return err
	case v.isSet():
		return v.normalizeSet()
	}
	for _, element := range v.L {
		if err := element.normalize(depth + 1); err != nil {
			return err
		}
	}
	return v.M.normalize(depth)
}

func (v *Value) normalizeSet() (err error) {
	for i := range v.NS {
		if v.NS[i], err = canonicalNumber(v.NS[i]); err != nil {
			return err
		}
	}
	members := v.members()
	slices.Sort(members)
	if len(members) == 0 {
		return invalidParameter("A set may not be empty")
	}
	if len(members) != len(slices.Compact(members)) {
		return invalidParameter("Input collection contains duplicates")
	}
	return nil
}

var (
	numberSyntax  = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?$`)
	integerSyntax = regexp.MustCompile(`^(0|[1-9]\d{0,37})$`)
)

func canonicalNumber(text string) (string, error) {
	if integerSyntax.MatchString(text) {
		return text, nil
	}
	if !numberSyntax.MatchString(text) {
		return "", wire.Invalid("A value provided cannot be converted into a number")
	}
	return formatNumber(number(text))
}

func number(text string) *big.Rat {
	n, _ := new(big.Rat).SetString(text)
	return n
}

func formatNumber(n *big.Rat) (string, error) {
	decimals, _ := n.FloatPrec()
	text := n.FloatString(decimals)
	if len(strings.Trim(strings.Replace(text, ".", "", 1), "-0")) > 38 {
		return "", wire.Invalid("Attempting to store more than 38 significant digits in a Number")
	}
	return text, nil
}

// compareNumbers orders two numbers in canonical form without parsing them.
func compareNumbers(a, b string) int {
	restA, negativeA := strings.CutPrefix(a, "-")
	restB, negativeB := strings.CutPrefix(b, "-")
	switch {
	case negativeA && negativeB:
		return compareNumbers(restB, restA)
	case negativeA:
		return -1
	case negativeB:
		return 1
	}
	wholeA, _, _ := strings.Cut(a, ".")
	wholeB, _, _ := strings.Cut(b, ".")
	if len(wholeA) != len(wholeB) {
		return len(wholeA) - len(wholeB)
	}
	return strings.Compare(a, b)
}

// compare orders two scalars of one type; ok is false for anything else.
func compare(a, b *Value) (order int, ok bool) {
	switch {
	case a == nil || b == nil:
	case a.S != nil && b.S != nil:
		return strings.Compare(*a.S, *b.S), true
	case a.N != nil && b.N != nil:
		return compareNumbers(*a.N, *b.N), true
	case a.B != nil && b.B != nil:
		return bytes.Compare(a.B, b.B), true
	}
	return 0, false
}

func equal(a, b *Value) bool {
	if order, ok := compare(a, b); ok {
		return order == 0
	}
	switch {
	case a == nil || a.kind() != b.kind():
		return false
	case a.BOOL != nil:
		return *a.BOOL == *b.BOOL
	case a.isSet():
		return slices.Equal(slices.Sorted(slices.Values(a.members())), slices.Sorted(slices.Values(b.members())))
	}
	return maps.EqualFunc(a.M, b.M, equal) && slices.EqualFunc(a.L, b.L, equal)
}

// text returns a scalar's content.
func (v *Value) text() string {
	switch {
	case v.S != nil:
		return *v.S
	case v.N != nil:
		return *v.N
	}
	return string(v.B)
}

// size counts bytes as DynamoDB does for its limits.
func (item Item) size() (size int) {
	for name, value := range item {
		size += len(name) + value.size()
	}
	return size
}

func (v *Value) size() (size int) {
	switch {
	case v.S != nil || v.B != nil:
		return len(v.text())
	case v.N != nil:
		return (len(*v.N)+1)/2 + 1
	case v.isSet():
		return len(strings.Join(v.members(), ""))
	case v.M != nil || v.L != nil:
		for _, element := range v.L {
			size += element.size()
		}
		return 3 + size + v.M.size() + len(v.M) + len(v.L)
	}
	return 1
}
