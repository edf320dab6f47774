package manifest

import (
	"fmt"
	"strconv"
	"strings"

	"konverge/internal/resource"
)

// ReferenceError is a fault in a reference, or in how a spec uses its value.
type ReferenceError struct{ Path, Message string }

func (e *ReferenceError) Error() string { return e.Path + ": " + e.Message }

// References lists a spec's references, an inner one before the secret or
// parameter that it names.
func References(spec resource.Fields, namespace string) ([]Reference, []resource.Problem) {
	var found []Reference
	var problems []resource.Problem
	fail := func(path, message string) {
		problems = append(problems, resource.Problem{
			Severity: resource.SeverityError, Code: CodeInvalidReference, Path: path, Message: message,
		})
	}
	var collect func(segments []segment, path string)
	collect = func(segments []segment, path string) {
		for _, s := range segments {
			if s.reference != nil {
				collect(s.name, path)
				s.reference.Field = path
				found = append(found, *s.reference)
			}
		}
	}
	rewriter{fail: fail, text: func(text, path string) any {
		segments, err := split(text, namespace, false)
		switch {
		case err != nil:
			fail(path, err.Error())
		case HasReference(text) && strings.HasPrefix(strings.ToLower(path)+".", "spec.providerref."):
			fail(path, "providerRef cannot hold a reference")
		default:
			collect(segments, path)
		}
		return text
	}}.spec(spec)
	return found, problems
}

// Substitute copies a spec with each reference replaced by its value. A string
// that is one reference takes the value's type. Values are not searched for
// further references.
func Substitute(spec resource.Fields, namespace string, resolve func(Reference) (any, error)) (resource.Fields, error) {
	s := &substitution{resolve: resolve}
	copied := rewriter{fail: s.fail, text: func(text, path string) any {
		segments, err := split(text, namespace, false)
		if err != nil {
			s.fail(path, err.Error())
		}
		if len(segments) == 1 && segments[0].reference != nil {
			return s.value(segments[0], path)
		}
		return s.join(segments, path)
	}}.spec(spec)
	if s.err != nil {
		return nil, s.err
	}
	return copied, nil
}

// substitution keeps its first error, and resolves nothing after it.
type substitution struct {
	resolve func(Reference) (any, error)
	err     error
}

func (s *substitution) fail(path, message string) {
	if s.err == nil {
		s.err = &ReferenceError{path, message}
	}
}

func (s *substitution) value(part segment, path string) any {
	ref := *part.reference
	ref.Name, ref.Field = s.join(part.name, path), path
	if s.err != nil {
		return nil
	}
	value, err := s.resolve(ref)
	if err != nil {
		s.err = fmt.Errorf("%s: %w", path, err)
	}
	return value
}

func (s *substitution) join(segments []segment, path string) string {
	var out strings.Builder
	for _, part := range segments {
		text, ok := part.literal, true
		if part.reference != nil {
			text, ok = Text(s.value(part, path))
		}
		if !ok {
			s.fail(path, part.reference.Text+" is a list, a mapping or null, so it cannot be part of a longer string")
		}
		out.WriteString(text)
	}
	return out.String()
}

// rewriter copies a spec, passing each string that holds "${{" through text.
type rewriter struct {
	text func(text, path string) any
	fail func(path, message string)
}

func (w rewriter) spec(spec resource.Fields) resource.Fields {
	copied := make(resource.Fields, len(spec))
	for _, name := range sortedKeys(spec) {
		if strings.EqualFold(name, "templateBody") {
			copied[name] = spec[name]
		} else {
			copied[name] = w.value(spec[name], "spec."+name)
		}
	}
	return copied
}

func (w rewriter) value(value any, path string) any {
	switch value := value.(type) {
	case string:
		if strings.Contains(value, opening) {
			return w.text(value, path)
		}
	case []any:
		copied := make([]any, len(value))
		for i, item := range value {
			copied[i] = w.value(item, path+"."+strconv.Itoa(i))
		}
		return copied
	case resource.Fields:
		copied := make(resource.Fields, len(value))
		for _, name := range sortedKeys(value) {
			if HasReference(name) {
				w.fail(path+"."+name, "a key cannot hold a reference; write $${{ for a literal ${{")
			}
			copied[strings.ReplaceAll(name, escaped, opening)] = w.value(value[name], path+"."+name)
		}
		return copied
	}
	return value
}
