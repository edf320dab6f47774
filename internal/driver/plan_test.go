package driver_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation"

	"konverge/internal/resource"
	"konverge/internal/sandbox/cloudcontrol"
	"konverge/internal/schema"
)

// expectParts compares each part's name, action, physical id and policy.
func expectParts(t *testing.T, plan resource.Plan, want ...string) {
	t.Helper()
	var got []string
	for _, part := range plan.Parts {
		got = append(got, fmt.Sprintf("%s %s %s %s", part.Name, part.Action, part.PhysicalID, part.PolicyAction))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the parts are %q, not %q", got, want)
	}
}

func TestWhatDropsASetting(t *testing.T) {
	const (
		cors     = "bucketName: site, corsConfiguration: {corsRules: [%s]}"
		rule     = "{allowedMethods: [GET], allowedOrigins: [a]}"
		rule2    = "{allowedMethods: [PUT], allowedOrigins: [b]}"
		deny     = `, stackPolicyBody: '{"Statement": [{"Effect": "Deny", "Action": "Update:Delete", "Principal": "*", "Resource": "*"}, {"Effect": "Allow", "Action": "Update:*", "Principal": "*", "Resource": "*"}]}'`
		modify   = `, stackPolicyBody: '{"Statement": [{"Effect": "Allow", "Action": "Update:Modify", "Principal": "*", "Resource": "*"}]}'`
		allow    = `, stackPolicyBody: '{"Statement": [{"Effect": "Allow", "Action": ["Update:*"], "Principal": "*", "Resource": ["*"]}]}'`
		protect  = ", enableTerminationProtection: true"
		notify   = ", notificationARNs: ['arn:aws:sns:us-east-1:123456789012:alerts']"
		triggers = ", rollbackConfiguration: {rollbackTriggers: [{arn: 'arn:aws:cloudwatch:us-east-1:123456789012:alarm:a', type: 'AWS::CloudWatch::Alarm'}]}"
		set      = "stackSetName: s, templateBody: 'Resources: {" + aTopic + "}', permissionModel: SERVICE_MANAGED, autoDeployment: {enabled: true, dependsOn: [%s]}"
	)
	stack, grown := stackSpec(aTopic), stackSpec(aTopic+", Other: {Type: AWS::SNS::Topic}")
	for name, c := range map[string]struct {
		kind, before, after string
		drops               bool
	}{
		"a list is emptied":          {"S3Bucket", fmt.Sprintf(cors, rule), fmt.Sprintf(cors, ""), true},
		"a list is shortened":        {"S3Bucket", fmt.Sprintf(cors, rule+", "+rule2), fmt.Sprintf(cors, rule), false},
		"a list is filled":           {"S3Bucket", fmt.Sprintf(cors, ""), fmt.Sprintf(cors, rule), false},
		"a list in a list":           {"S3Bucket", fmt.Sprintf(cors, "{allowedMethods: [GET], allowedOrigins: [a], allowedHeaders: [h]}"), fmt.Sprintf(cors, "{allowedMethods: [GET], allowedOrigins: [a], allowedHeaders: []}"), true},
		"the last tag goes":          {"S3Bucket", "bucketName: site, tags: [{key: a, value: b}]", "bucketName: site, tags: []", false},
		"protection is left out":     {schema.KindStack, stack + protect, stack, true},
		"protection is turned off":   {schema.KindStack, stack + protect, stack + ", enableTerminationProtection: false", true},
		"protection goes with more":  {schema.KindStack, stack + protect, grown, true},
		"protection is turned on":    {schema.KindStack, stack, stack + protect, false},
		"protection stays":           {schema.KindStack, stack + protect, grown + protect, false},
		"a policy is left out":       {schema.KindStack, stack + deny, stack, true},
		"a policy allows all":        {schema.KindStack, stack + deny, stack + allow, true},
		"a policy is edited":         {schema.KindStack, stack + deny, stack + modify, false},
		"an idle policy is left out": {schema.KindStack, stack + allow, stack, false},
		"the topics go":              {schema.KindStack, stack + notify, grown + ", notificationARNs: []", true},
		"the triggers go":            {schema.KindStack, stack + triggers, grown, true},
		"a set's dependencies go":    {schema.KindStackSet, fmt.Sprintf(set, "'arn:aws:cloudformation:us-east-1:123456789012:stackset/base:1'"), fmt.Sprintf(set, ""), true},
	} {
		t.Run(name, func(t *testing.T) {
			m := newAccount(t).manage(c.kind)
			m.apply(c.before)
			// Destructive is part of an approval's digest, so it must stay as it was.
			if plan := m.apply(c.after); plan.DropsSetting != c.drops || plan.Destructive {
				t.Fatalf("DropsSetting is %t in %s", plan.DropsSetting, resource.Encode(plan))
			}
		})
	}
}

func TestAPreviewSaysThatASettingIsDropped(t *testing.T) {
	stack := newAccount(t).manage(schema.KindStack)
	stack.apply(stackSpec(aTopic) + ", enableTerminationProtection: true")
	session, want := stack.bind(stackSpec(aTopic))
	plan, err := session.Preview(t.Context(), want, new(stack.object()), "id", func(d time.Duration) error { stack.Advance(d); return nil })
	check(t, err)
	if !plan.DropsSetting {
		t.Fatalf("it does not: %s", resource.Encode(plan))
	}
}

func TestAStacksDeletionNamesItsObjectsAndThoseThatStay(t *testing.T) {
	stack := newAccount(t).manage(schema.KindStack)
	stack.apply(stackSpec(retainedGroup +
		", Old: {Type: AWS::Logs::LogGroup, DeletionPolicy: RetainExceptOnCreate, Properties: {LogGroupName: old}}" +
		", Scratch: {Type: AWS::Logs::LogGroup, Properties: {LogGroupName: scratch}}"))
	expectParts(t, stack.deletion().Plan, "Logs Remove app Retain", "Old Remove old Retain", "Scratch Remove scratch ")
}

func TestAStacksUpdateNamesWhatItReplacesAndDeletes(t *testing.T) {
	const group = "%s: {Type: AWS::Logs::LogGroup, UpdateReplacePolicy: Retain, Properties: {LogGroupName: %s}}"
	stack := newAccount(t).manage(schema.KindStack)
	stack.apply(stackSpec(fmt.Sprintf(group+", "+group, "A", "a", "B", "b")))
	expectParts(t, stack.apply(stackSpec(fmt.Sprintf(group, "A", "renamed"))), "A Modify a ReplaceAndRetain", "B Remove b Delete")
}

func TestAStacksRepairShowsWhatItMakesAgain(t *testing.T) {
	stack := newAccount(t).manage(schema.KindStack)
	spec := stackSpec(retainedGroup)
	stack.apply(spec)
	check(t, stack.CloudControl().Delete(cloudcontrol.Home("AWS::Logs::LogGroup"), "app"))
	stack.observe(spec, true)
	stack.Advance(time.Minute)
	plan := stack.apply(spec)
	if len(plan.Parts) != 1 || plan.Parts[0].Action != "Add" || plan.Parts[0].DriftStatus != "DELETED" {
		t.Fatalf("the plan is %s", resource.Encode(plan))
	}
}

func TestAStackSetsRepairShowsWhatItMakesAgain(t *testing.T) {
	const spec = "stackSetName: s, templateBody: 'Resources: {" + aTopic + "}', " +
		"stackInstancesGroup: [{deploymentTargets: {accounts: ['111111111111', '222222222222']}, regions: [us-east-1]}]"
	set := newAccount(t).manage(schema.KindStackSet)
	set.apply(spec)
	_, err := set.cloudFormation().DeleteStackInstances(t.Context(), &cloudformation.DeleteStackInstancesInput{
		StackSetName: new("s"), Accounts: []string{"222222222222"}, Regions: []string{"us-east-1"}, RetainStacks: new(false),
	})
	check(t, err)
	set.Advance(time.Minute)
	for _, set.subject.LeaveDrift = range []bool{true, false} {
		seen := set.observe(spec, false)
		expectParts(t, seen.Change.Plan, "222222222222/us-east-1 Add  ")
		if seen.IfLeft == nil || seen.IfLeft.Reason != resource.NotFound {
			t.Fatalf("left as it is, the set is %v", seen.IfLeft)
		}
	}
	set.apply(spec)
	if seen := set.observe(spec, false); seen.Change != nil {
		t.Fatalf("after the repair, the plan is %s", resource.Encode(seen.Change.Plan))
	}
}
