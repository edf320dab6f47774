package manifest

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"konverge/internal/resource"
)

// Source is where a reference's value comes from.
type Source string

// The sources.
const (
	FromResource  Source = "resource"
	FromAWS       Source = "aws"
	FromSecret    Source = "secret"
	FromParameter Source = "ssm"
)

// Reference is one ${{ ... }}.
type Reference struct {
	Source Source
	// Target is the resource that FromResource reads.
	Target resource.Key
	// Path starts with "status" or "spec". For FromAWS it is one of
	// accountId, region and partition.
	Path []string
	// Name is the secret or parameter, and JSONKey a key in the secret's JSON.
	Name, JSONKey string
	// Text is the reference as written, braces and all.
	Text string
	// Field is where it stands: "spec.tags.0.value".
	Field string
}

const (
	opening = "${{"
	closing = "}}"
	escaped = "$" + opening
	forms   = "write Kind/name.status.field, aws.region, secret:NAME or ssm:/path, or $${{ for a literal ${{"
)

var (
	awsFields = []string{"accountId", "region", "partition"}
	// A name may hold dots, so the first ".status." or ".spec." ends it.
	resourceField = regexp.MustCompile(`^(\S+?)\.((?:status|spec)\..+)$`)
)

// segment is literal text, or a reference.
type segment struct {
	literal   string
	reference *Reference
	// name is the name of a secret or parameter, which may hold references.
	name []segment
}

// HasReference reports whether text holds a ${{ that is not escaped.
func HasReference(text string) bool {
	return strings.Count(text, opening) > strings.Count(text, escaped)
}

// split cuts a string into literals and references.
func split(text, namespace string, nested bool) ([]segment, error) {
	var segments []segment
	for text != "" {
		start := strings.Index(text, opening)
		switch {
		case start < 0:
			return append(segments, segment{literal: text}), nil
		case start > 0 && text[start-1] == '$':
			segments = append(segments, segment{literal: text[:start-1] + opening})
			text = text[start+len(opening):]
			continue
		case start > 0:
			segments = append(segments, segment{literal: text[:start]})
			text = text[start:]
		}
		end := referenceEnd(text)
		if end < 0 {
			return nil, errors.New(`a "${{" is never closed with "}}"; write $${{ for a literal ${{`)
		}
		parsed, err := parseReference(text[:end], namespace, nested)
		if err != nil {
			return nil, err
		}
		segments, text = append(segments, parsed), text[end:]
	}
	return segments, nil
}

// referenceEnd is the length of the reference that text starts with, or -1.
func referenceEnd(text string) int {
	for i, depth := 0, 0; i < len(text); i++ {
		if strings.HasPrefix(text[i:], opening) {
			depth++
		} else if strings.HasPrefix(text[i:], closing) {
			if i, depth = i+1, depth-1; depth == 0 {
				return i + 1
			}
		}
	}
	return -1
}

func parseReference(text, namespace string, nested bool) (segment, error) {
	body := strings.TrimSpace(text[len(opening) : len(text)-len(closing)])
	ref := &Reference{Text: text}
	parsed := segment{reference: ref}
	var err error
	switch scheme, name, _ := strings.Cut(body, ":"); {
	case scheme == string(FromSecret) || scheme == string(FromParameter):
		if nested && (scheme == string(FromSecret) || strings.Contains(name, opening)) {
			// Names are stored and shown, and a secret's value must not be. A
			// parameter may give one if it turns out to be no SecureString.
			return parsed, errors.New("only a plainly named parameter, and no secret, can give the name of another")
		}
		ref.Source = Source(scheme)
		parsed.name, err = parseName(ref, name, namespace)
	case strings.HasPrefix(body, "aws.") && !strings.Contains(body, "/"):
		ref.Source, ref.Path = FromAWS, []string{body[len("aws."):]}
		if !slices.Contains(awsFields, ref.Path[0]) {
			err = fmt.Errorf("aws has only %s%s", strings.Join(awsFields, ", "), DidYouMean(ref.Path[0], awsFields))
		}
	default:
		err = parseResource(ref, body, namespace)
	}
	if err != nil && !nested {
		err = fmt.Errorf("%s is not a valid reference: %w", Quote(text), err)
	}
	return parsed, err
}

func parseName(ref *Reference, name, namespace string) ([]segment, error) {
	if before, key, found := strings.Cut(name, "#"); found {
		name, ref.JSONKey = before, strings.TrimSpace(key)
		if ref.Source != FromSecret || ref.JSONKey == "" || strings.Contains(key, opening) {
			return nil, errors.New(`"#" belongs between a secret's name and a plain JSON key`)
		}
	}
	if ref.Name = strings.TrimSpace(name); ref.Name == "" {
		return nil, errors.New("the name is missing")
	}
	return split(ref.Name, namespace, true)
}

func parseResource(ref *Reference, body, namespace string) (err error) {
	parts := resourceField.FindStringSubmatch(body)
	if parts == nil || strings.Contains(body, opening) {
		return errors.New(forms)
	}
	ref.Source, ref.Path = FromResource, strings.Split(parts[2], ".")
	if slices.Contains(ref.Path, "") || strings.ContainsAny(parts[2], "[]|") {
		return errors.New("a path is names joined by dots, with .0 for a list's first item")
	}
	ref.Target, err = parseTarget(parts[1], namespace)
	return err
}
