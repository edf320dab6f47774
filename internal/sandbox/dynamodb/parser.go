package dynamodb

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"konverge/internal/sandbox/wire"
)

const maxExpressionBytes = 4096

// placeholders are the names and values that the expressions of one request share.
type placeholders struct {
	ExpressionAttributeNames  map[string]string
	ExpressionAttributeValues Item
}

// parser reads the expressions of one request. It keeps the first error and then reads
// nothing more, so the grammar needs no error plumbing.
type parser struct {
	placeholders
	used   map[string]bool
	field  string // the request member being read
	tokens []string
	err    error
}

func newParser(given placeholders) *parser {
	p := &parser{placeholders: given, used: map[string]bool{}, err: given.ExpressionAttributeValues.normalize(0)}
	if given.ExpressionAttributeNames != nil && len(given.ExpressionAttributeNames) == 0 {
		p.err = wire.Invalid("ExpressionAttributeNames must not be empty")
	}
	if given.ExpressionAttributeValues != nil && len(given.ExpressionAttributeValues) == 0 {
		p.err = wire.Invalid("ExpressionAttributeValues must not be empty")
	}
	return p
}

var tokenSyntax = regexp.MustCompile(`[#:]?\w+|<>|<=|>=|\S`)

// parse reads one whole expression with rule. An absent expression gives the zero value.
func parse[T any](p *parser, field string, text *string, rule func() T) (result T) {
	if text == nil || p.err != nil {
		return result
	}
	p.field, p.tokens = field, tokenSyntax.FindAllString(*text, -1)
	if len(p.tokens) == 0 {
		p.fail("The expression can not be empty;")
	}
	if len(*text) > maxExpressionBytes {
		p.fail("Expression size has exceeded the maximum allowed size; expression size: %d", len(*text))
	}
	result = rule()
	if len(p.tokens) > 0 {
		p.failSyntax()
	}
	return result
}

// finish returns the first error, or one for a placeholder that no expression used.
func (p *parser) finish() error {
	if p.err != nil {
		return p.err
	}
	for _, name := range slices.Sorted(maps.Keys(p.ExpressionAttributeNames)) {
		if !p.used[name] {
			return wire.Invalid("Value provided in ExpressionAttributeNames unused in expressions: keys: {%s}", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.ExpressionAttributeValues)) {
		if !p.used[name] {
			return wire.Invalid("Value provided in ExpressionAttributeValues unused in expressions: keys: {%s}", name)
		}
	}
	return nil
}

func (p *parser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = wire.Invalid("Invalid "+p.field+": "+format, args...)
	}
	p.tokens = nil
}

func (p *parser) failSyntax() {
	if len(p.tokens) == 0 {
		p.fail(`Syntax error; token: "<EOF>"`)
		return
	}
	p.fail("Syntax error; token: %q", p.tokens[0])
}

func (p *parser) peek(ahead int) string {
	if ahead < len(p.tokens) {
		return p.tokens[ahead]
	}
	return ""
}

func (p *parser) next() string {
	token := p.peek(0)
	if token != "" {
		p.tokens = p.tokens[1:]
	}
	return token
}

func (p *parser) accept(token string) bool {
	return strings.EqualFold(p.peek(0), token) && p.next() != ""
}

func (p *parser) expect(token string) {
	if !p.accept(token) {
		p.failSyntax()
	}
}

func (p *parser) name() string {
	token := p.peek(0)
	switch {
	case strings.HasPrefix(token, "#"):
		name := p.ExpressionAttributeNames[p.next()]
		if name == "" {
			p.fail("An expression attribute name used in the document path is not defined; attribute name: %s", token)
		}
		p.used[token] = true
		return name
	case reserved[strings.ToUpper(token)]:
		p.fail("Attribute name is a reserved keyword; reserved keyword: %s", token)
	case token == "" || token[0]|0x20 < 'a' || token[0]|0x20 > 'z':
		p.failSyntax()
	}
	return p.next()
}

func (p *parser) path() path {
	result := path{{name: p.name()}}
	for {
		switch {
		case p.accept("."):
			result = append(result, step{name: p.name()})
		case p.accept("["):
			index, err := strconv.Atoi(p.peek(0))
			if err != nil {
				p.failSyntax()
			}
			p.next()
			p.expect("]")
			result = append(result, step{index: index})
		default:
			return result
		}
	}
}

func (p *parser) value() *Value {
	token := p.peek(0)
	if !strings.HasPrefix(token, ":") {
		p.failSyntax()
	}
	value, ok := p.ExpressionAttributeValues[p.next()]
	if !ok {
		p.fail("An expression attribute value used in expression is not defined; attribute value: %s", token)
		return &Value{}
	}
	p.used[token] = true
	return value
}

func (p *parser) projection() []path {
	paths := []path{p.path()}
	for p.accept(",") {
		paths = append(paths, p.path())
	}
	p.refuseOverlap(paths)
	return paths
}

func (p *parser) refuseOverlap(paths []path) {
	for i, a := range paths {
		for _, b := range paths[:i] {
			if n := min(len(a), len(b)); slices.Equal(a[:n], b[:n]) {
				p.fail("Two document paths overlap with each other; must remove or rewrite one of these paths; path: [%s]", a[0].name)
			}
		}
	}
}
