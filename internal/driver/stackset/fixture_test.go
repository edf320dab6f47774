package stackset

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
)

// The tables write accounts as digits, units as "ou-a" and regions as "eu" and "us".

// setOf takes instances as "1/eu", followed by any of a unit, a status and "op=ID".
func setOf(instances ...string) *liveSet {
	live := &liveSet{StackSet: &types.StackSet{StackSetId: new("set")}}
	for _, text := range instances {
		words := strings.Fields(text)
		one := instance{site: parseSite(words[0]), status: types.StackInstanceStatusCurrent}
		for _, word := range words[1:] {
			switch {
			case strings.HasPrefix(word, "op="):
				one.lastOperation = strings.TrimPrefix(word, "op=")
			case strings.Contains(word, "-"):
				one.unit = word
			case word == "INOPERABLE":
				one.status = types.StackInstanceStatusInoperable
			default:
				one.status = types.StackInstanceStatusOutdated
				one.detail = types.StackInstanceDetailedStatus(word)
			}
		}
		live.instances = append(live.instances, one)
	}
	return live
}

// groupOf takes accounts and units, "in" and regions, then perhaps an override as "K=V".
// With a unit, accounts are the only ones wanted, or those that are left out if written as "!1".
func groupOf(text string) (g group) {
	names, rest, _ := strings.Cut(text, " in ")
	to := &g.DeploymentTargets
	for name := range strings.FieldsSeq(names) {
		switch {
		case strings.Contains(name, "-"):
			to.OrganizationalUnitIds = append(to.OrganizationalUnitIds, name)
		case strings.HasPrefix(name, "!"):
			to.Accounts = append(to.Accounts, name[1:])
			to.AccountFilterType = types.AccountFilterTypeDifference
		default:
			to.Accounts = append(to.Accounts, name)
			to.AccountFilterType = types.AccountFilterTypeIntersection
		}
	}
	for word := range strings.FieldsSeq(rest) {
		if key, value, isOverride := strings.Cut(word, "="); isOverride {
			g.ParameterOverrides = map[string]string{key: value}
		} else {
			g.Regions = append(g.Regions, word)
		}
	}
	return g
}

// specWith takes groups separated by ";". "none" is an empty list, and "" no list at all.
func specWith(groups string) (p spec) {
	if groups == "none" {
		return spec{StackInstancesGroup: []group{}}
	}
	for text := range strings.FieldsFuncSeq(groups, func(r rune) bool { return r == ';' }) {
		p.StackInstancesGroup = append(p.StackInstancesGroup, groupOf(text))
	}
	return p
}

func targetsWith(t *testing.T, groups string) *targets {
	t.Helper()
	wanted, bad := targetsOf(specWith(groups))
	if bad != nil {
		t.Fatal(bad)
	}
	return wanted
}

// spell writes calls as groups are written, after a verb.
func spell(calls []call) string {
	verbs := map[string]string{actionAddInstances: "add", actionUpdateInstances: "update", actionRemoveInstances: "remove"}
	var lines []string
	for _, c := range calls {
		if verbs[c.Action] == "" {
			lines = append(lines, c.Action)
			continue
		}
		words := append([]string{verbs[c.Action]}, c.Units...)
		for _, account := range c.Accounts {
			if c.WholeUnits {
				account = "!" + account
			}
			words = append(words, account)
		}
		words = slices.Concat(words, []string{"in"}, c.Regions)
		for key, value := range c.Overrides {
			words = append(words, key+"="+value)
		}
		if c.ReplacesOverrides && len(c.Overrides) == 0 {
			words = append(words, "cleared")
		}
		lines = append(lines, strings.Join(words, " "))
	}
	return strings.Join(lines, "; ")
}

// callOf is the reverse of spell, for one call.
func callOf(text string) call {
	verb, rest, _ := strings.Cut(text, " ")
	g := groupOf(rest)
	to := g.DeploymentTargets
	return call{
		Action: map[string]string{"add": actionAddInstances, "update": actionUpdateInstances, "remove": actionRemoveInstances}[verb],
		Units:  to.OrganizationalUnitIds, Accounts: to.Accounts, Regions: g.Regions, Overrides: g.ParameterOverrides,
		WholeUnits: to.AccountFilterType != types.AccountFilterTypeIntersection,
	}
}

// overridden is the part of a memo which says that account 1 was sent K=V in eu.
var overridden = fmt.Sprintf(`"overrides":{%q:{"eu":["1"]}}`, fingerprint(map[string]string{"K": "V"}))

func memoOf(members string) *memo { return parseMemo("{" + members + "}") }
