package manifest

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"konverge/internal/resource"
)

// describe resolves a reference to an account of how it was read.
func describe(ref Reference) (any, error) {
	switch {
	case ref.Target.Name == "list":
		return []any{"a"}, nil
	case ref.Target.Name == "port":
		return json.Number("80"), nil
	case ref.Target.Name == "sly":
		return "${{ secret:other }}", nil
	case ref.Source == FromResource:
		return ref.Target.String() + " " + strings.Join(ref.Path, ">"), nil
	}
	return "<" + string(ref.Source) + " " + strings.Join(ref.Path, "") + ref.Name + " " + ref.JSONKey + ">", nil
}

var substitutions = map[string]any{
	"${{ Q/a.b.status.arn }}":                "team/Q/a.b status>arn",
	"${{net/V/a.spec.ids.0}}":                "net/V/a spec>ids>0",
	"${{ AWSProvider/p.status.accountId }}":  "AWSProvider/p status>accountId",
	"${{ Q/list.status.a }}":                 []any{"a"},
	"${{ Q/port.status.a }}":                 json.Number("80"),
	"host:${{ Q/port.status.a }}":            "host:80",
	"${{ Q/sly.status.a }}":                  "${{ secret:other }}",
	`{"a":{"b":${{ Q/port.status.a }}}}`:     `{"a":{"b":80}}`,
	"${{ aws.region }}-${{ ssm:/a/b }}":      "<aws region >-<ssm /a/b >",
	"${{ secret:arn:aws:x:y#key }}":          "<secret arn:aws:x:y key>",
	"${{ secret:db-${{Q/port.spec.a}}#pw }}": "<secret db-80 pw>",
	"$${{ github.sha }} ${a} {{ b }}":        "${{ github.sha }} ${a} {{ b }}",
}

func TestSubstitute(t *testing.T) {
	for text, want := range substitutions {
		spec := resource.Fields{"a": []any{text}, "TemplateBody": text}
		got, err := Substitute(spec, "team", describe)
		if diff := cmp.Diff(resource.Fields{"a": []any{want}, "TemplateBody": text}, got); err != nil || diff != "" {
			t.Errorf("%s: %v %s", text, err, diff)
		}
		if spec["a"].([]any)[0] != text {
			t.Errorf("%s: the spec was changed", text)
		}
	}
}

func TestSubstituteErrors(t *testing.T) {
	notReady := errors.New("not ready")
	_, err := Substitute(resource.Fields{"a": "${{ aws.region }}"}, "team", func(Reference) (any, error) { return nil, notReady })
	if !errors.Is(err, notReady) {
		t.Errorf("got %v", err)
	}
	var misuse *ReferenceError
	if _, err = Substitute(resource.Fields{"a": "x${{ Q/list.status.a }}"}, "team", describe); !errors.As(err, &misuse) || misuse.Path != "spec.a" {
		t.Errorf("got %v", err)
	}
}

func TestReferencesIncludeInnerOnes(t *testing.T) {
	refs, problems := References(resource.Fields{"a": "${{ secret:${{ S/db.status.id }}#pw }}"}, "team")
	if len(problems) > 0 || len(refs) != 2 || refs[0].Target.Name != "db" || refs[1].JSONKey != "pw" || refs[1].Field != "spec.a" {
		t.Errorf("got %+v, %v", refs, problems)
	}
}

var malformed = []string{
	"${{", "${{ }}", "${{ github.sha }}", "${{ Q/a.arn }}", "${{ Q/a.status. }}", "${{ Q/A.status.b }}", "${{ Q/a.status.b[0] }}",
	"${{ _all/Q/a.status.b }}", "${{ aws.account }}", "${{ secret: }}", "${{ ssm:/a#b }}", "${{ ssm:${{ secret:a }} }}", "${{ secret:${{ ssm:${{ ssm:/a }} }} }}",
}

func TestMalformedReferences(t *testing.T) {
	specs := []resource.Fields{{"providerRef": resource.Fields{"name": "${{ aws.region }}"}}, {"a": resource.Fields{"${{ aws.region }}": "b"}}}
	for _, text := range malformed {
		specs = append(specs, resource.Fields{"a": text})
	}
	for _, spec := range specs {
		if refs, problems := References(spec, "team"); len(refs) > 0 || len(problems) != 1 || problems[0].Code != CodeInvalidReference {
			t.Errorf("%v: got %v, %v", spec, refs, problems)
		}
	}
}

func FuzzReferences(f *testing.F) {
	for _, text := range append(sortedKeys(substitutions), malformed...) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		refs, problems := References(resource.Fields{"a": text}, "team")
		resolved := 0
		_, err := Substitute(resource.Fields{"a": text}, "team", func(Reference) (any, error) { resolved++; return "v", nil })
		if (err != nil) != (len(problems) > 0) || resolved != len(refs) || err == nil && HasReference(text) != (resolved > 0) {
			t.Errorf("listed %d with %v; resolved %d with %v", len(refs), problems, resolved, err)
		}
		if got, err := Substitute(resource.Fields{"a": strings.ReplaceAll(text, opening, escaped)}, "team", nil); err != nil || got["a"] != text {
			t.Errorf("escaped, it reads as %q, %v", got["a"], err)
		}
	})
}
