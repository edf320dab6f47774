package cloudcontrol

import "testing"

func TestAnObjectIsKnownAmongAStacksMembers(t *testing.T) {
	const (
		stage = "AWS::ApiGateway::Stage"
		api   = "AWS::ApiGateway::RestApi"
		route = "AWS::ApiGatewayV2::Route"
		rule  = "AWS::Events::Rule"
	)
	for name, c := range map[string]struct {
		typeName, identifier string
		members              []member
		surely, maybe        bool
	}{
		"by its identifier":           {api, "a1", []member{{api, "a1"}}, true, true},
		"a namesake of another type":  {api, "a1", []member{{stage, "a1"}}, false, false},
		"by a whole compound":         {stage, "a1|prod", []member{{stage, "a1|prod"}}, true, true},
		"by a generated part":         {route, "a1|r1", []member{{route, "r1"}}, true, true},
		"by a name, with its parent":  {stage, "a1|prod", []member{{api, "a1"}, {stage, "prod"}}, true, true},
		"a name, with another parent": {stage, "a1|prod", []member{{api, "a2"}, {stage, "prod"}}, false, true},
		"only its parent":             {stage, "a1|prod", []member{{api, "a1"}}, false, false},
		"a rule":                      {rule, "arn:aws:events:us-east-1:123456789012:rule/daily", []member{{rule, "daily"}}, true, true},
		"a rule on its own bus":       {rule, "arn:aws:events:us-east-1:123456789012:rule/shop/daily", []member{{rule, "shop|daily"}}, true, true},
		"a rule on another bus":       {rule, "arn:aws:events:us-east-1:123456789012:rule/shop/daily", []member{{rule, "daily"}}, false, false},
	} {
		ids := physicalIDsOf(c.typeName, c.identifier)
		if surely, maybe := ids.surelyAmong(c.members), ids.maybeAmong(c.members); surely != c.surely || maybe != c.maybe {
			t.Errorf("%s: surely is %t, and maybe %t", name, surely, maybe)
		}
	}
}
