package diff_test

import (
	"fmt"
	"testing"

	"konverge/internal/diff"
	"konverge/internal/schema"
)

// loose takes any value in any property, so that only the general rules and the facts about every type apply.
func loose(t *testing.T) *schema.Type {
	typ, err := schema.Parse([]byte(`{"typeName": "AWS::Test::Loose", "properties": {"Mode": {"enum": ["FAST", "SLOW"]}, "Engine": {},
		"Variables": {"additionalProperties": {}}, "EngineVersion": {}, "AutoMinorVersionUpgrade": {}}, "handlers": {"create": {}, "update": {}}}`))
	if err != nil {
		t.Fatal(err)
	}
	return typ
}

const never = diff.Conclusive + 1

func TestWhatIsTakenForAForm(t *testing.T) {
	typ := loose(t)
	for _, c := range []struct {
		wanted, found string
		// needs is the weakest evidence on which it is.
		needs diff.Evidence
	}{
		{"L: [a, b]", "L: [b, a]", diff.NoWrite},
		{"L: [{N: a, S: [x, y]}, {N: b}]", "L: [{N: b, D: 1}, {N: a, S: [y, x]}]", diff.NoWrite},
		{"L: [Zeta, Alpha]", "L: [alpha, zeta]", diff.NoWrite},
		{"Engine: MySQL", "Engine: mysql", diff.NoWrite},
		{"Mode: Fast", "Mode: FAST", diff.NoWrite},
		{"Role: r", "Role: 'arn:aws:iam::123456789012:role/r'", diff.NoWrite},
		{"XVersion: '1.3'", "XVersion: 1.3.5.0", diff.NoWrite},
		{"Zone: example.com", "Zone: example.com.", diff.NoWrite},
		{"Range: '2001:DB8:0::/32'", "Range: '2001:db8::/32'", diff.NoWrite},
		{"IpProtocol: '6'", "IpProtocol: tcp", diff.NoWrite},
		{"Every: rate(60 minutes)", "Every: rate(1 hour)", diff.NoWrite},
		{"Amount: '100'", "Amount: '100.0'", diff.NoWrite},

		{"Description: Orders", "Description: orders", diff.AfterUpdate},
		{"Variables: {A: On}", "Variables: {A: 'on'}", diff.AfterUpdate},
		{"Value: '1.10'", "Value: '1.1'", diff.AfterUpdate},
		{"Group: 'arn:aws:logs:::g'", "Group: 'arn:aws:logs:::g:*'", diff.AfterUpdate},
		{"Folder: a/b", "Folder: a/b/", diff.AfterUpdate},
		{"Platform: LATEST", "Platform: 1.4.0", diff.AfterUpdate},
		{`Doc: '{"a": 1}'`, `Doc: '{"a": 1, "type": "REGULAR"}'`, diff.AfterUpdate},
		{"L: [{N: a}]", "L: [{N: own}, {N: a}]", diff.Conclusive},
		{"KeyId: alias/orders", "KeyId: 'arn:aws:kms:us-east-1:123456789012:key/1234'", diff.Conclusive},

		{"Size: 1", "Size: 2", never},
		{"Size: '20'", "Size: '30'", never},
		{"Size: 1", "Size: one", never},
		{"Public: false", "Public: true", never},
		{"State: Enabled", "State: Disabled", never},
		{"Mode: FAST", "Mode: SLOW", never},
		{"Range: 10.0.0.0/8", "Range: 0.0.0.0/0", never},
		{"Origin: example.com", "Origin: '*'", never},
		{"Every: rate(5 minutes)", "Every: rate(1 hour)", never},
		{"Role: 'arn:aws:iam::1:role/reader'", "Role: 'arn:aws:iam::9:role/admin'", never},
		{"Group: sg-0123456789abcdef0", "Group: sg-0fedcba9876543210", never},
		{"Subscription: [{Endpoint: a}]", "Subscription: [{Endpoint: a}, {Endpoint: b}]", never},
		{"Name: a", "", never},
		{"Name: a", "Name: ''", never},
		{"L: [a, b]", "L: [a]", never},
		{"L: [{N: a, Size: 1}]", "L: [{N: a, Size: 2}]", never},
		{"KeySchema: [a, b]", "KeySchema: [b, a]", never},
		{"Rules: [{N: a}]", "Rules: [{N: a}, {N: b}]", never},
		{"Principals: [a]", "Principals: [a, b]", never},
		{"L: [{N: a}]", "L: [{N: a}, {CidrIp: 0.0.0.0/0}]", never},
		{`Doc: '{"a": 1}'`, `Doc: '{"a": 2}'`, never},
		{"P: {Statement: [{Effect: Allow, Principal: a}]}", "P: {Statement: [{Effect: Allow, Principal: [a, b]}]}", never},
		{"P: {Statement: [{Effect: Allow, Action: a}]}", "P: {Statement: [{Effect: Allow, Action: a}, {Effect: Allow, Action: b}]}", never},
	} {
		for evidence := range never {
			in := diff.Input{Desired: model(t, c.wanted), Applied: model(t, c.wanted), Live: model(t, c.found)}
			for property := range in.Desired {
				in.Before.Properties = append(in.Before.Properties, property)
			}
			in.Baseline = diff.Learn(typ, in, evidence)
			result := diff.Compare(typ, in)
			if isForm := len(result.Changes) == 0 && len(result.Rewritten) > 0; isForm != (evidence >= c.needs) {
				t.Errorf("with evidence %d, {%s} read as {%s} gives the changes %v", evidence, c.wanted, c.found, result.Changes)
			}
		}
	}
}

func TestWhatAnUpdateLeftAsItWasIsNoForm(t *testing.T) {
	typ := loose(t)
	for _, c := range []struct{ was, wanted, found string }{
		{"Name: a", "Name: A", "Name: a"},
		{"L: [a, b]", "L: [b, a]", "L: [a, b]"},
		{"L: [a, b]", "L: [a]", "L: [a, b]"},
		{"L: [{N: a, V: old}]", "L: [{N: b, V: new}]", "L: [{N: b, V: old}]"},
	} {
		before := diff.Compare(typ, diff.Input{Desired: model(t, c.wanted), Applied: model(t, c.was), Live: model(t, c.was)}).Before
		in := diff.Input{Desired: model(t, c.wanted), Applied: model(t, c.wanted), Live: model(t, c.found), Before: before}
		if forms := diff.Learn(typ, in, diff.Conclusive); len(forms) > 0 {
			t.Errorf("%+v teaches %v", c, forms)
		}
	}
}

func TestComparingWithABaseline(t *testing.T) {
	typ := loose(t)
	const applied, stored = "Name: Orders, L: [b, a], M: [x]", "Name: orders, L: [a, b], M: [own, x]"
	baseline := diff.Learn(typ, diff.Input{Desired: model(t, applied), Applied: model(t, applied), Live: model(t, stored)}, diff.Conclusive)
	for _, c := range []struct{ name, desired, live, changes string }{
		{"as it was stored", applied, stored, "[]"},
		{"as it was given", applied, applied, "[]"},
		{"another spelling", applied, "Name: ORDERS, L: [a, b], M: [own, x]", "[Name]"},
		{"another item", applied, "Name: orders, L: [a, b], M: [own, x, other]", "[M]"},
		{"AWS's item twice", applied, "Name: orders, L: [a, b], M: [own, x, own]", "[M]"},
		{"an edit that would be stored the same", "Name: ORDERS, L: [b, a], M: [x]", stored, "[Name]"},
		{"an edit to the stored form", "Name: orders, L: [a, b], M: [x]", stored, "[]"},
		{"an edit of the order", "Name: Orders, L: [a, b], M: [x]", "Name: orders, L: [b, a], M: [own, x]", "[L]"},
	} {
		paths := []schema.Path{}
		for _, change := range diff.Compare(typ, diff.Input{Desired: model(t, c.desired), Applied: model(t, applied), Live: model(t, c.live), Baseline: baseline}).Changes {
			paths = append(paths, change.Path)
		}
		if got := fmt.Sprint(paths); got != c.changes {
			t.Errorf("%s: the changes are %s", c.name, got)
		}
	}
}

func TestMinorVersions(t *testing.T) {
	typ := loose(t)
	for _, c := range []struct {
		wanted, found, setting string
		drift                  bool
	}{
		{"15.4", "15.10", "true", false},
		{"8.0.35", "8.0.39", "true", false},
		{"8.0.mysql_aurora.3.04.0", "8.0.mysql_aurora.3.05.2", "true", false},
		{"15.4", "15.7", "false", true},
		{"15.7", "15.4", "true", true},
		{"15.4", "16.1", "true", true},
		{"8.0.35", "8.4.3", "true", true},
	} {
		spec := model(t, fmt.Sprintf("EngineVersion: '%s', AutoMinorVersionUpgrade: %s", c.wanted, c.setting))
		live := model(t, fmt.Sprintf("EngineVersion: '%s', AutoMinorVersionUpgrade: %s", c.found, c.setting))
		if changes := diff.Compare(typ, diff.Input{Desired: spec, Applied: spec, Live: live}).Changes; (len(changes) > 0) != c.drift {
			t.Errorf("%+v gives %v", c, changes)
		}
	}
}
