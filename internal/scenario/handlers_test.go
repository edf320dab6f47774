package scenario

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"konverge/internal/sandbox"
	"konverge/internal/sandbox/cloudcontrol"
)

// gadgets are types that no catalog knows, each named for the handlers that it has.
type gadgets map[string]string

func (g gadgets) TypeNames() []string { return slices.Sorted(maps.Keys(g)) }

func (g gadgets) Raw(typeName string) ([]byte, bool) {
	var handlers []string
	for name := range strings.FieldsSeq(g[typeName]) {
		handlers = append(handlers, fmt.Sprintf(`%q: {"permissions": []}`, name))
	}
	return fmt.Appendf(nil, `{"typeName": %q, "additionalProperties": false,
		"properties": {"Id": {"type": "string"}, "Size": {"type": "integer"}, "Engine": {"type": "string"}},
		"primaryIdentifier": ["/properties/Id"], "readOnlyProperties": ["/properties/Id"], "conditionalCreateOnlyProperties": ["/properties/Engine"],
		"handlers": {%s}}`, typeName, strings.Join(handlers, ",")), g[typeName] != ""
}

var someGadgets = gadgets{
	"AWS::Gadget::Whole": "create read update delete list", "AWS::Gadget::NoUpdate": "create read delete list",
	"AWS::Gadget::NoRead": "create delete", "AWS::Gadget::NoList": "create read update delete",
}

func (w *World) expectChanges(verbs string) {
	var got []string
	for _, change := range w.Changes() {
		got = append(got, strings.Fields(change)[0])
	}
	if strings.Join(got, " ") != verbs {
		w.T.Fatalf("the changes were %v, not %s", got, verbs)
	}
}

func TestTypesThatLackHandlers(t *testing.T) {
	t.Parallel()
	for kind, edited := range map[string]string{"GadgetNoList": "UPDATE", "GadgetNoUpdate": "", "GadgetNoRead": ""} {
		w := NewWorld(t, sandbox.Options{Schemas: someGadgets, Parameters: shortGrace})
		push := func(spec string, annotations ...string) {
			w.Upload("g.yaml", Manifest(kind, "g", spec, annotations...))
			w.Advance(11 * time.Minute)
		}
		push(`{size: 1}`)
		w.Expect(kind+"/g", "Created")
		w.expectChanges("CREATE")
		push(`{size: 2}`)
		if w.expectChanges(edited); edited == "" {
			w.Expect(kind+"/g", "UpdateNotSupported", "size")
			push(`{size: 2}`, "replace-policy: allow")
			w.expectChanges("CREATE DELETE")
		}
		w.Expect(kind+"/g", "Ready")
		w.Remove("g.yaml")
		w.Advance(time.Minute)
		w.expectChanges("DELETE")
	}
}

func TestAConditionalChangeIsTriedInPlaceFirst(t *testing.T) {
	t.Parallel()
	w := NewWorld(t, sandbox.Options{Schemas: someGadgets})
	push := func(engine string, annotations ...string) {
		w.Upload("g.yaml", Manifest("GadgetWhole", "g", `{engine: `+engine+`}`, annotations...))
		w.Advance(time.Minute)
	}
	push("v1")
	push("v2", "replace-policy: allow")
	w.expectChanges("CREATE UPDATE")

	w.CloudControl().Fail(cloudcontrol.Script{Operation: cloudcontrol.Update, Code: "NotUpdatable"})
	push("other")
	w.Expect("GadgetWhole/g", "UpdateNotSupported", "engine", "replace-policy")
	push("other", "replace-policy: allow")
	w.Expect("GadgetWhole/g", "Ready")
	w.expectChanges("CREATE DELETE")
}

func TestDriftChecksAreSpreadEvenly(t *testing.T) {
	t.Parallel()
	const resources = 200
	w := NewWorld(t, sandbox.Options{Schemas: someGadgets})
	var text strings.Builder
	for i := range resources {
		text.WriteString(Manifest("GadgetWhole", fmt.Sprint("g", i), `{}`))
	}
	w.Upload("g.yaml", text.String())
	w.Advance(30 * time.Second)
	total := 0
	for minute := range 10 {
		w.Mark()
		w.Advance(time.Minute)
		reads := w.Count("cloudcontrol")
		if total += reads; reads > resources/5 {
			t.Errorf("minute %d has %d of %d checks", minute, reads, resources)
		}
	}
	if total != resources {
		t.Errorf("one interval made %d reads of %d resources", total, resources)
	}
}
