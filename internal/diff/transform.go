package diff

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	jsonata "github.com/xiatechs/jsonata-go"

	"konverge/internal/resource"
	"konverge/internal/schema"
)

var (
	stringLiteral = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`)
	functionWord  = regexp.MustCompile(`function|λ|\$eval|\.\.`)
)

// transformed reports whether the live value is the wanted one in a form that
// the schema's propertyTransform gives. One that cannot be evaluated gives none.
func (c *comparer) transformed(f field) bool {
	for _, transform := range c.Transforms {
		if len(transform.Path) != len(f.path) || !transform.Path.Covers(f.path) {
			continue
		}
		// A private type's function might never return.
		if !strings.HasPrefix(c.Name, "AWS::") && functionWord.MatchString(transform.Expression) {
			continue
		}
		scope := resource.Encode(f.scope())
		for expression := range strings.SplitSeq(transform.Expression, "$OR") {
			if form := evaluate(expression, scope); form != nil && (equivalent(form, f.live) || fitsPattern(f, expression, form)) {
				return true
			}
		}
	}
	return false
}

// fitsPattern reads a form as a regular expression, if the schema wrote it as one.
func fitsPattern(f field, expression string, form any) bool {
	pattern, isText := form.(string)
	found, _ := f.live.(string)
	isPattern := slices.ContainsFunc(stringLiteral.FindAllString(expression, -1), func(literal string) bool {
		return strings.ContainsAny(literal, "*+?^[(")
	})
	// "8.0.1.*" fits 8.0.11, but not when the spec has just changed from that.
	if !isText || !isPattern || identical(f.applied, f.live) {
		return false
	}
	compiled, err := regexp.Compile("^(?:" + pattern + ")$")
	return err == nil && compiled.MatchString(found)
}

// scope is what an expression sees. Schemas name a property from the root or
// from any object around it, so all of those are merged, the nearest last.
func (f field) scope() resource.Fields {
	if f.parent == nil {
		return resource.Fields{}
	}
	scope := f.parent.scope()
	if fields, ok := f.parent.desired.(resource.Fields); ok {
		maps.Copy(scope, fields)
	} else if path := f.parent.path; len(path) > 0 && path[len(path)-1] != schema.Every {
		scope[path[len(path)-1]] = f.desired
	}
	return scope
}

// evaluator serialises JSONata, whose built-in functions share state.
var evaluator = struct {
	sync.Mutex
	compiled map[string]*jsonata.Expr
}{compiled: map[string]*jsonata.Expr{}}

// Before it parses an expression, the library rewrites what looks like a quoted path or a comment,
// even inside a string. As Unicode escapes, those characters are safe from it.
var literalEscapes = strings.NewReplacer(`."`, `\u002e"`, `.'`, `\u002e'`, `/*`, `/\u002a`)

func compile(expression string) (*jsonata.Expr, error) {
	return jsonata.Compile(stringLiteral.ReplaceAllStringFunc(expression, literalEscapes.Replace))
}

func evaluate(expression string, scope []byte) (form any) {
	evaluator.Lock()
	defer evaluator.Unlock()
	// The library panics on some mixes of types.
	defer func() { _ = recover() }()

	compiled, known := evaluator.compiled[expression]
	if !known {
		compiled, _ = compile(expression)
		evaluator.compiled[expression] = compiled
	}
	if compiled == nil {
		return nil
	}
	result, err := compiled.EvalBytes(scope)
	if err != nil || !json.Valid(result) {
		return nil
	}
	form, _ = resource.Decode[any](result)
	return form
}
