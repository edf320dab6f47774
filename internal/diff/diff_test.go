package diff_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"konverge/internal/diff"
	"konverge/internal/manifest"
	"konverge/internal/resource"
	"konverge/internal/schema"
)

const (
	same     = "same"
	adopting = "adopting"
)

// model reads a YAML flow mapping.
func model(t *testing.T, text string) resource.Fields {
	t.Helper()
	f := manifest.Read("a.yaml", []byte("apiVersion: aws.konfig.io/v1alpha1\nkind: A\nmetadata: {name: a}\nspec: {"+text+"}"))
	if f.Rejected() {
		t.Fatal(f.Problems)
	}
	return f.Documents[0].Spec
}

func apply(t *testing.T, live resource.Fields, ops []diff.PatchOp) resource.Fields {
	t.Helper()
	patch, err := jsonpatch.DecodePatch(resource.Encode(ops))
	if err != nil {
		t.Fatal(err)
	}
	patched, err := patch.Apply(resource.Encode(live))
	if err != nil {
		t.Fatalf("%s on %s: %v", resource.Encode(ops), resource.Encode(live), err)
	}
	result, _ := resource.Decode[resource.Fields](patched)
	return result
}

type scenario struct {
	name, desired, applied, attempted, live, ignore string
	// changes lists each change, and patched is the model that the handler gets.
	changes, patched string
}

func (s scenario) run(t *testing.T, typ *schema.Type) {
	t.Helper()
	in := diff.Input{Desired: model(t, s.desired), Live: model(t, s.live)}
	if s.applied == same {
		in.Applied = in.Desired
	} else if s.applied != adopting {
		in.Applied = model(t, s.applied)
	}
	if s.attempted != "" {
		in.Attempted = model(t, s.attempted)
	}
	if s.ignore != "" {
		in.Ignore = []schema.Path{strings.Split(s.ignore, ".")}
	}
	before := resource.Digest(in)
	result := diff.Compare(typ, in)
	var changes []string
	for _, c := range result.Changes {
		changes = append(changes, strings.TrimSuffix(fmt.Sprint(c.Action, " ", c.Path, " ", c.Recreation), " Never"))
	}
	if got := strings.Join(changes, ", "); got != s.changes || (len(result.Patch) == 0) != (got == "") || resource.Digest(in) != before {
		t.Errorf("%s: got %q with %s, want %q", s.name, got, resource.Encode(result.Patch), s.changes)
	} else if s.patched != "" {
		if got, want := resource.Encode(apply(t, in.Live, result.Patch)), resource.Encode(model(t, s.patched)); string(got) != string(want) {
			t.Errorf("%s: patched to\n     %s\nwant %s", s.name, got, want)
		}
	}
}

func widget(t *testing.T) *schema.Type {
	t.Helper()
	data, _ := os.ReadFile("testdata/widget.json")
	typ, err := schema.Parse(data)
	if err != nil {
		t.Fatal(err)
	}
	return typ
}

const policy = "Policy: {Statement: [{Effect: Allow, Action: [s3:GetObject], Principal: {AWS: '123456789012'}, Condition: {Bool: {a: true}}}]}"

func TestWhatIsNotAChange(t *testing.T) {
	typ := widget(t)
	for _, s := range []scenario{
		{name: "AWS filled in", desired: "Config: {A: x}", live: "Config: {A: x, B: y}, Size: 1, Arn: a"},
		{name: "numbers and their text", desired: "Size: 1.0, Text: '5', On: true", live: "Size: '1', Text: 5, On: 'true'"},
		{name: "unordered list", desired: "Set: [a, b, b]", live: "Set: [b, a, b]"},
		{name: "needs a matching", desired: "Rules: [{Port: 1}, {Port: 1, Proto: tcp}]", live: "Rules: [{Port: 1, Proto: tcp}, {Port: 1, Proto: udp}]"},
		{name: "an equal element gives way", desired: "Rules: [{Port: 1, Proto: tcp}, {Proto: tcp}]", live: "Rules: [{Proto: tcp, Port: 2}, {Port: 1, Proto: tcp, Id: r}]"},
		{name: "default attributes", desired: "Attributes: [{Key: a, Value: '1'}]", live: "Attributes: [{Key: b, Value: x}, {Key: a, Value: '1'}]"},
		{name: "others' tags", desired: "Tags: [{Key: a, Value: ''}]", live: "Tags: [{Key: 'aws:x', Value: y}, {Key: z, Value: y}, {Key: a}]"},
		{name: "omitted zeros", desired: "Set: [], Env: {}, On: false, Size: 0, Text: '', Tags: [], Config: {A: ''}"},
		{name: "omitted default", desired: "Enabled: true"},
		{name: "deprecated", desired: "Old: x"},
		{name: "JSON in a string", desired: `Text: '{"a": 1, "b": [2]}'`, live: `Text: '{"b":[2],"a":1}'`},
		{name: "an object returned as text", desired: "Free: {a: 1}", live: `Free: '{"a":"1","b":2}'`},
		{name: "IAM's rewriting", desired: policy, live: `Policy: '{"Version": "2008-10-17", "Statement": {"Sid": "", "Effect": "Allow", ` +
			`"Action": "s3:getobject", "Principal": {"AWS": ["arn:aws:iam::123456789012:root"]}, "Condition": {"Bool": {"a": ["true"]}}}}'`},
		{name: "transform", desired: "Window: Mon, Rules: [{Proto: TCP}]", live: "Window: mon, Rules: [{Proto: tcp}]"},
		{name: "transform to a pattern", desired: "Version: '8.0'", live: "Version: 8.0.11"},
		{name: "write-only", desired: "Password: p, Seed: s, Code: {Zip: z}, Rules: [{Port: 1, Token: t}]", live: "Password: '****', Rules: [{Port: 1}]"},
		{name: "write-only on adoption", desired: "Password: p, Seed: s, On: false", applied: adopting},
		{name: "create-only not returned", desired: "Name: a"},
		{name: "create-only as an ARN", desired: "Name: a", live: "Name: 'arn:aws:x:::thing/a'"},
		{name: "dropped and gone", applied: "Size: 1, Tags: [{Key: a, Value: b}]"},
		{name: "dropped and at its default", applied: "Enabled: false", live: "Enabled: true"},
		{name: "dropped create-only", applied: "Name: a, Seed: s", live: "Name: a"},
		{name: "ignored", desired: "Size: 1", live: "Size: 2", ignore: "Size"},
		{name: "ignored tag", desired: "Tags: [{Key: a, Value: b}]", live: "Tags: [{Key: a, Value: c}]", ignore: "Tags.a"},
		{name: "ignored in a list", desired: "Rules: [{Port: 1, Proto: a}]", live: "Rules: [{Port: 2, Proto: a}]", ignore: "Rules.*.Port"},
		{name: "attempted, but another's value", attempted: "Size: 1", live: "Size: 2"},
	} {
		if s.applied == "" {
			s.applied = same
		}
		s.run(t, typ)
	}
}

func TestChanges(t *testing.T) {
	typ := widget(t)
	for _, s := range []scenario{
		{name: "large integers", desired: "Size: 9007199254740993", applied: same, live: "Size: 9007199254740992", changes: "Modify Size", patched: "Size: 9007199254740993"},
		{name: "text is not a number", desired: "Text: '1.10'", applied: same, live: "Text: '1.1'", changes: "Modify Text"},
		{name: "case", desired: "Text: A", applied: "Text: a", live: "Text: a", changes: "Modify Text"},
		{name: "to false", desired: "On: false", applied: "On: true", live: "On: true", changes: "Modify On", patched: "On: false"},
		{name: "a new false is sent once", desired: "On: false", changes: "Add On", patched: "On: false"},
		{name: "false against a default of true", desired: "Enabled: false", applied: same, changes: "Add Enabled"},
		{name: "order", desired: "List: [a, b]", applied: same, live: "List: [b, a]", changes: "Modify List", patched: "List: [a, b]"},
		{name: "repeats", desired: "Set: [a, a]", applied: same, live: "Set: [a, b]", changes: "Modify Set", patched: "Set: [a, a]"},
		{name: "emptied", desired: "Set: []", applied: "Set: [a]", live: "Set: [a]", changes: "Modify Set", patched: "Set: []"},
		{name: "dropped", desired: "Env: {a/b: x}", applied: "Env: {c: y}, Config: {A: x}", live: "Env: {c: y, theirs: z}, Config: {A: x, B: y}",
			changes: "Remove Config, Add Env.a/b, Remove Env.c", patched: "Env: {a/b: x, theirs: z}"},
		{name: "dropped map", applied: "Env: {c: y}", live: "Env: {c: y, theirs: z}", changes: "Remove Env.c", patched: "Env: {theirs: z}"},
		{name: "dropped around what is fixed", applied: "Config: {A: x, Zone: z}", live: "Config: {A: x, Zone: z}", changes: "Remove Config.A", patched: "Config: {Zone: z}"},
		{name: "dropped from an element", desired: "Rules: [{Port: 1}, {Port: 2}]", applied: "Rules: [{Port: 1, Proto: a}, {Port: 2}]",
			live: "Rules: [{Port: 2, Proto: d, Id: y}, {Port: 1, Proto: a, Id: x}]", changes: "Modify Rules", patched: "Rules: [{Port: 1, Id: x}, {Port: 2, Proto: d, Id: y}]"},
		{name: "attributes", desired: "Attributes: [{Key: a, Value: '2'}]", applied: "Attributes: [{Key: a, Value: '1'}, {Key: b, Value: '1'}]",
			live:    "Attributes: [{Key: c, Value: '1'}, {Key: b, Value: '1'}, {Key: a, Value: '1'}]",
			changes: "Modify Attributes", patched: "Attributes: [{Key: a, Value: '2'}, {Key: c, Value: '1'}]"},
		{name: "tags", desired: "Tags: [{Key: a, Value: '2'}]", applied: "Tags: [{Key: a, Value: '1'}, {Key: b, Value: '1'}]",
			live:    "Tags: [{Key: 'aws:x', Value: y}, {Key: z, Value: y}, {Key: b, Value: '1'}, {Key: a, Value: '1'}]",
			changes: "Modify Tags.a, Remove Tags.b", patched: "Tags: [{Key: a, Value: '2'}, {Key: 'aws:x', Value: y}, {Key: z, Value: y}]"},
		{name: "the last tag", applied: "Tags: [{Key: a, Value: b}]", live: "Tags: [{Key: a, Value: b}]", changes: "Remove Tags.a", patched: "Tags: []"},
		{name: "a key added to a statement", desired: policy, applied: same, live: strings.Replace(policy, "Effect", "Resource: '*', Effect", 1), changes: "Modify Policy", patched: policy},
		{name: "another alternative", desired: "Action: {Block: {}}", applied: same, live: "Action: {Allow: {}}", changes: "Modify Action", patched: "Action: {Block: {}}"},
		{name: "a pattern hides no change", desired: "Version: 8.0.1", applied: "Version: 8.0.11", live: "Version: 8.0.11", changes: "Modify Version"},
		{name: "write-only is resent", desired: "Size: 2, Password: p, Seed: s, Code: {Zip: z}, Rules: [{Port: 1, Token: t}]", applied: same,
			live: "Size: 1, Rules: [{Port: 1, Id: r}]", changes: "Modify Size", patched: "Size: 2, Password: p, Code: {Zip: z}, Rules: [{Port: 1, Id: r, Token: t}]"},
		{name: "ignored write-only is not", desired: "Size: 2, Code: {Zip: z}", applied: same, live: "Size: 1", ignore: "Code", changes: "Modify Size", patched: "Size: 2"},
		{name: "write-only changed", desired: "Password: q", applied: "Password: p", changes: "Modify Password", patched: "Password: q"},
		{name: "write-only swapped", desired: "Rules: [{Port: 1, Token: a}, {Port: 2, Token: b}]", applied: "Rules: [{Port: 1, Token: b}, {Port: 2, Token: a}]",
			live: "Rules: [{Port: 2}, {Port: 1}]", changes: "Modify Rules.0.Token, Modify Rules.1.Token", patched: "Rules: [{Port: 1, Token: a}, {Port: 2, Token: b}]"},
		{name: "write-only dropped", desired: "Size: 1", applied: "Size: 1, Password: p", live: "Arn: a, Size: 1", changes: "Remove Password", patched: "Arn: a, Size: 1"},
		{name: "write-only dropped from a bare model", applied: "Password: p", live: "Arn: a", changes: "Remove Password", patched: "Arn: a"},
		{name: "write-only dropped with its list", applied: "Rules: [{Token: t}]", live: "Size: 1", changes: "Remove Rules", patched: "Size: 1"},
		{name: "write-only attempted", desired: "Password: p", applied: same, attempted: "Password: q", changes: "Modify Password"},
		{name: "attempted and set", attempted: "Size: 1", live: "Size: 1, On: true", changes: "Remove Size", patched: "On: true"},
		{name: "create-only", desired: "Name: b, Seed: t", applied: "Name: a, Seed: s", live: "Name: a", changes: "Modify Name Always, Modify Seed Always"},
		{name: "create-only on adoption", desired: "Name: b", applied: adopting, live: "Name: a", changes: "Modify Name Always"},
		{name: "conditional", desired: "Window: b", applied: "Window: a", live: "Window: a", changes: "Modify Window Conditionally"},
		{name: "create-only in a list", desired: "Rules: [{Port: 1, Kind: b}]", applied: "Rules: [{Port: 1, Kind: a}]", live: "Rules: [{Port: 1, Kind: a}]", changes: "Modify Rules Always"},
		{name: "beside create-only in a list", desired: "Rules: [{Port: 2}]", applied: "Rules: [{Port: 1}]", live: "Rules: [{Port: 1, Kind: a}]",
			changes: "Modify Rules", patched: "Rules: [{Port: 2, Kind: a}]"},
		{name: "beside respelled create-only", desired: "Rules: [{Port: 2, Kind: A}]", applied: "Rules: [{Port: 1, Kind: A}]", live: "Rules: [{Port: 1, Kind: a}]",
			changes: "Modify Rules", patched: "Rules: [{Port: 2, Kind: a}]"},
		{name: "beside unreturned create-only", desired: "Config: {A: y, Zone: z}", applied: "Config: {A: x, Zone: z}", changes: "Add Config.A", patched: "Config: {A: y}"},
	} {
		s.run(t, typ)
	}
}

func TestAWSTransforms(t *testing.T) {
	for _, c := range [][3]string{
		{"Route53HostedZone", "Name: Example.com", "Name: example.com."},
		{"EC2SecurityGroupIngress", "IpProtocol: '6'", "IpProtocol: tcp"},
		{"RDSDBCluster", "PreferredMaintenanceWindow: 'Mon:03:00-Mon:04:00'", "PreferredMaintenanceWindow: 'mon:03:00-mon:04:00'"},
		{"RDSDBCluster", "MasterUserSecret: {KmsKeyId: k}", "MasterUserSecret: {KmsKeyId: 'arn:aws:kms:us-east-1:123456789012:key/k'}"},
		{"LambdaPermission", "Principal: '123456789012'", "Principal: 'arn:aws:iam::123456789012:root'"},
		{"LambdaEventSourceMapping", "StartingPositionTimestamp: 1700000000", "StartingPositionTimestamp: 1700000000000"},
	} {
		typ, _ := schema.Builtin().ForKind(c[0])
		scenario{name: c[0], desired: c[1], applied: adopting, live: c[2]}.run(t, typ)
	}
}

func TestAListsChangeHoldsNoWriteOnlyValue(t *testing.T) {
	result := diff.Compare(widget(t), diff.Input{Desired: model(t, "Rules: [{Port: 2, Token: hunter2}]"), Live: model(t, "Rules: [{Port: 1}]")})
	if shown := string(resource.Encode(result.Changes)); len(result.Changes) != 1 || strings.Contains(shown, "hunter2") {
		t.Errorf("got %s", shown)
	}
}
