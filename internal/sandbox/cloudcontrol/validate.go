package cloudcontrol

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"konverge/internal/sandbox/wire"
)

func compile(raw []byte) (*jsonschema.Schema, error) {
	var doc map[string]any
	if err := wire.Unmarshal(raw, &doc); err != nil {
		return nil, err
	}
	for _, keyword := range []string{"$schema", "$id", "type"} {
		delete(doc, keyword)
	}
	const location = "urn:provider-schema"
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft7)
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // a reference never reaches a file
	compiler.UseRegexpEngine(func(source string) (jsonschema.Regexp, error) { return javaPattern(source), nil })
	if err := compiler.AddResource(location, doc); err != nil {
		return nil, err
	}
	return compiler.Compile(location)
}

// javaPattern is a schema's pattern. One that neither engine reads accepts everything.
type javaPattern string

func (p javaPattern) String() string { return string(p) }

func (p javaPattern) MatchString(text string) bool {
	matches, ok := parsed.Load(p)
	if !ok {
		matches, _ = parsed.LoadOrStore(p, p.compile())
	}
	return matches.(func(string) bool)(text)
}

func (p javaPattern) compile() func(string) bool {
	if linear, err := regexp.Compile(string(p)); err == nil {
		return linear.MatchString
	}
	backtracking, err := regexp2.Compile(string(p))
	if err != nil {
		return func(string) bool { return true }
	}
	backtracking.MatchTimeout = time.Second
	return func(text string) bool {
		matched, err := backtracking.MatchString(text)
		return matched || err != nil
	}
}

// Validate checks the desired state of a new resource.
func (t *Type) Validate(desired Model) error {
	for _, p := range t.doc.ReadOnlyProperties {
		if p.values(desired) != nil {
			return wire.Invalid("Model validation failed (readOnlyProperties [%s] cannot be specified)", p)
		}
	}
	return t.validateChange(nil, desired)
}

// validateChange checks a model, but not for what was already wrong before: the values that
// AWS fills in need not fit the schema.
func (t *Type) validateChange(before, after Model) error {
	schema, err := t.validator()
	if err != nil {
		return wire.NotModelled("the schema of %s: %v", t.Name, err)
	}
	found := violations(schema.Validate(without(after, t.doc.ReadOnlyProperties)))
	if before != nil && found != nil {
		known := violations(schema.Validate(without(before, t.doc.ReadOnlyProperties)))
		found = slices.DeleteFunc(found, func(v string) bool { return slices.Contains(known, v) })
	}
	if len(found) == 0 {
		return nil
	}
	slices.Sort(found)
	return wire.Invalid("Model validation failed (%s)", strings.Join(slices.Compact(found), "\n"))
}

// violations words a validator's findings as Cloud Control does.
func violations(err error) (found []string) {
	failure, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return nil
	}
	for _, cause := range failure.Causes {
		found = append(found, violations(cause)...)
	}
	if found != nil {
		return found
	}
	add := func(format string, subjects ...string) {
		for _, subject := range subjects {
			found = append(found, strings.Join(append([]string{"#"}, failure.InstanceLocation...), "/")+": "+fmt.Sprintf(format, subject))
		}
	}
	switch k := failure.ErrorKind.(type) {
	case *kind.AdditionalProperties:
		add("extraneous key [%s] is not permitted", k.Properties...)
	case *kind.Required:
		add("required key [%s] not found", k.Missing...)
	case *kind.Type:
		add("expected type: %s", strings.Join(k.Want, " or ")+", found: "+k.Got)
	case *kind.Enum:
		add("%s is not a valid enum value", fmt.Sprint(k.Got))
	case *kind.Pattern:
		add("string %s", "["+k.Got+"] does not match pattern "+k.Want)
	default:
		add("%s", k.LocalizedString(message.NewPrinter(language.English)))
	}
	return found
}
