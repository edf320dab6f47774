package scenario

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation"

	"konverge/internal/awserr"
	"konverge/internal/resource"
	"konverge/internal/sandbox"
	simulated "konverge/internal/sandbox/cloudformation"
)

const (
	baseSet     = "CloudFormationStackSet/base"
	setTemplate = `{"Parameters": {"Size": {"Type": "String", "Default": "1"}}, "Resources": {"Queue": {"Type": "AWS::SQS::Queue", "Properties": {"QueueName": "jobs"}}}}`
)

var noGrace = map[string]string{"DeletionGraceSeconds": "0", "MaxDeletions": "1000"}

func setManifest(fields string, annotations ...string) string {
	return Manifest("CloudFormationStackSet", "base", fmt.Sprintf("{stackSetName: base, templateBody: '%s', %s}", setTemplate, fields), annotations...)
}

func inAccounts(accounts, regions string) string {
	return fmt.Sprintf("stackInstancesGroup: [{deploymentTargets: {accounts: [%s]}, regions: [%s]}]", accounts, regions)
}

func (w *World) populate(accounts int) {
	w.EditOrganization(func(o *simulated.Organization) {
		clear(o.Accounts)
		for i := range accounts {
			o.Accounts[fmt.Sprintf("%012d", i+1)] = "ou-sand-workloads"
		}
	})
}

func (w *World) run(dir string, exit int, command string, patterns ...string) {
	out, code := w.Konverge(dir, strings.Fields(command)...)
	if code != exit || slices.ContainsFunc(patterns, func(pattern string) bool { return !regexp.MustCompile(pattern).MatchString(out) }) {
		w.T.Fatalf("konverge %s exited %d; want %d and %q:\n%s", command, code, exit, patterns, out)
	}
}

// F1: the operation ends SUCCEEDED, and the failing account is on the last page.
func TestBaselineReachesFiftyAccountsWithOneFailing(t *testing.T) {
	t.Parallel()
	const forwarder, set = "CloudFormationStackSet/event-forwarder", "konverge-event-forwarder"
	w := NewWorld(t, sandbox.Options{})
	w.populate(50)
	w.EditOrganization(func(o *simulated.Organization) { o.Failing["000000000050"] = "an SCP denies iam:CreateRole" })
	w.run("../..", 1, "apply examples/organization --root . --wait")
	w.Advance(time.Hour)
	w.Expect(forwarder, "Error", "3 of 150 instances not CURRENT", `000000000050/eu-west-1 FAILED \(an SCP denies`)
	w.run(".", 0, "describe "+forwarder, `ACCOUNT +eu-west-1 +us-east-1 +us-west-2`, `000000000049 +current +current +current`, `000000000050 +FAILED +FAILED +FAILED`, `failed: 3`)
	before := w.Instances(set)

	w.EditOrganization(func(o *simulated.Organization) { clear(o.Failing) })
	w.run(".", 0, "retry --wait "+forwarder+" CloudFormationStackSet/target-role")
	if got := w.Operations(set); !slices.Equal(got, []string{"CREATE", "UPDATE"}) {
		t.Fatalf("the operations were %q", got)
	}
	for i, one := range w.Instances(set) {
		if touched := *one.LastOperationId != *before[i].LastOperationId; touched != (*one.Account == "000000000050") || one.Status != "CURRENT" {
			t.Fatalf("%s/%s is %s, and touched is %t", *one.Account, *one.Region, one.Status, touched)
		}
	}
}

func TestExampleTemplatesAreThoseOfInfra(t *testing.T) {
	for _, name := range []string{"target-role", "event-forwarder"} {
		original, err := os.ReadFile("../../infra/" + name + ".yaml")
		if example, _ := os.ReadFile("../../examples/organization/" + name + ".template.yaml"); err != nil || string(example) != string(original) {
			t.Errorf("copy infra/%s.yaml to examples/organization (%v)", name, err)
		}
	}
}

func TestStatusIsBoundedAtTenThousandInstances(t *testing.T) {
	if slowdown > 1 {
		t.Skip("the race detector makes this slow")
	}
	t.Parallel()
	w := NewWorld(t, sandbox.Options{})
	w.populate(2500)
	w.EditOrganization(func(o *simulated.Organization) {
		for account := range o.Accounts {
			o.Failing[account] = strings.Repeat("a long reason ", 100)
		}
	})
	w.Upload("set.yaml", setManifest(`permissionModel: SERVICE_MANAGED, operationPreferences: {failureTolerancePercentage: 100, maxConcurrentPercentage: 100},
  stackInstancesGroup: [{deploymentTargets: {organizationalUnitIds: [r-sand]}, regions: [us-east-1, us-east-2, us-west-1, us-west-2]}]`))
	w.Advance(time.Minute)
	w.Expect(baseSet, "Error", "10000 of 10000 instances", "and 9997 more")
	// One listing when the set is made, the rollout's own, and one for the event of its end.
	if pages := w.Count(":ListStackInstances$"); pages > 201 {
		t.Fatalf("it listed %d pages", pages)
	}
	if size := len(resource.Encode(w.Record(baseSet).View())); size > 20_000 {
		t.Fatalf("its status has %d bytes", size)
	}
}

// D3, for any two specs: what both want is neither made again nor touched.
func TestUntouchedInstancesStayUntouched(t *testing.T) {
	t.Parallel()
	w, random := NewWorld(t, sandbox.Options{Parameters: noGrace}), rand.New(rand.NewPCG(6, 6))
	was, lastOperation := map[string]string{}, map[string]string{}
	for range 12 {
		wanted, groups := map[string]string{}, []string{}
		for _, account := range []string{"111111111111", "222222222222", "333333333333"} {
			for _, region := range []string{"us-east-1", "eu-west-1"} {
				if overrides := []string{"", "{}", "{}", "{Size: 2}"}[random.IntN(4)]; overrides != "" {
					wanted[account+"/"+region] = overrides
					groups = append(groups, fmt.Sprintf("{deploymentTargets: {accounts: [%s]}, regions: [%s], parameterOverrides: %s}", account, region, overrides))
				}
			}
		}
		w.Upload("set.yaml", setManifest("stackInstancesGroup: ["+strings.Join(groups, ", ")+"]"))
		w.Advance(time.Minute)
		w.Expect(baseSet, "Ready")
		all := w.Instances("base")
		for _, one := range all {
			at := *one.Account + "/" + *one.Region
			if touched := lastOperation[at] != *one.LastOperationId; wanted[at] == "" || touched != (was[at] != wanted[at]) {
				t.Fatalf("from %v to %v, %s is there and touched is %t", was, wanted, at, touched)
			}
			lastOperation[at] = *one.LastOperationId
		}
		if was = wanted; len(all) != len(wanted) {
			t.Fatalf("%d instances for %v", len(all), wanted)
		}
	}
}

func TestStackSetCrashSweep(t *testing.T) {
	first := setManifest(inAccounts("111111111111, 222222222222", "us-east-1"))
	push := func(manifest string) func(*World) { return func(w *World) { w.Upload("set.yaml", manifest) } }
	state := func(w *World) string {
		out, err := w.CloudFormation().ListStackSets(ctx, &cloudformation.ListStackSetsInput{})
		w.Must(err)
		var text string
		for _, set := range out.Summaries {
			if text += "\n" + string(set.Status); set.Status == "ACTIVE" {
				text += fmt.Sprint(w.Operations("base"))
				for _, one := range w.Instances("base") {
					text += fmt.Sprint(" ", *one.Account, one.Status)
				}
			}
		}
		return text
	}
	for name, cycle := range map[string]LifeCycle{
		"create": {Run: push(first)},
		"update": {Before: push(first), Run: push(setManifest("parameters: {Size: 2}, " + inAccounts("222222222222, 333333333333", "us-east-1")))},
		"delete": {Before: push(first), Run: func(w *World) { w.Remove("set.yaml") }},
	} {
		// Only a create takes a different path when AWS answers a replay with a conflict.
		cycle.Options, cycle.Extra = sandbox.Options{Parameters: noGrace, Latency: time.Second, ReplayConflicts: name == "create"}, state
		t.Run(name, func(t *testing.T) { CrashSweep(t, cycle) })
	}
}

// It is not parallel, since the stack's test resets the server.
func TestStackSetAndRolesOnMoto(t *testing.T) {
	server := os.Getenv("KONVERGE_MOTO")
	if server == "" {
		t.Skip("KONVERGE_MOTO does not hold the URL of a moto server")
	}
	w := NewWorld(t, sandbox.Options{Forward: map[string]string{"cloudformation": server, "sts": server}, Parameters: noGrace})
	w.Upload("providers.yaml", Manifest("AWSProvider", "hub", `{roleArn: "arn:aws:iam::555555555555:role/hub"}`)+
		Manifest("AWSProvider", "spoke", `{roleArn: "arn:aws:iam::666666666666:role/spoke", externalId: shared-word, sourceProviderRef: {name: hub}}`))
	push := func(fields, reason string, instances int) {
		t.Helper()
		w.Upload("set.yaml", setManifest("providerRef: {name: spoke}, "+fields, "drift-policy: ignore"))
		w.Advance(30 * time.Second)
		w.Expect(baseSet, reason)
		if counts := string(resource.Encode(w.Record(baseSet).Status.Fields["instances"])); !strings.Contains(counts, fmt.Sprintf(`"current":%d,`, instances)) {
			t.Fatalf("its instances are %s", counts)
		}
	}
	push(inAccounts("111111111111, 222222222222", "us-east-1, eu-west-1"), "Created", 4)
	// moto chooses the account by the credentials that its STS issued.
	if arn := fmt.Sprint(w.Record(baseSet).Status.Fields["stackSetARN"]); !strings.Contains(arn, ":666666666666:") {
		t.Fatalf("the set is %s", arn)
	}
	push("parameters: {Size: 2}, "+inAccounts("222222222222, 333333333333, 444444444444", "us-east-1, eu-west-1"), "Updated", 6)
	w.Remove("set.yaml")
	w.Advance(30 * time.Second)
	w.Expect(baseSet, "Deleted")
	if n := w.Count(":cloudformation:DeleteStackSet$"); n != 1 {
		t.Fatalf("the set was deleted %d times", n)
	}
}

func TestForwardedEventIsOnlyAHint(t *testing.T) {
	t.Parallel()
	w := NewWorld(t, sandbox.Options{ForwardEvents: true})
	w.Upload("set.yaml", Manifest("AWSProvider", "far", `{roleArn: "arn:aws:iam::222222222222:role/far"}`)+
		setManifest("providerRef: {name: far}, "+inAccounts("111111111111", "us-east-1")))
	w.Advance(time.Minute)
	w.Mark()
	w.Emit(sandbox.Event{Source: "aws.cloudformation", DetailType: "CloudFormation StackSet Operation Status Change", Account: "222222222222", Detail: resource.Encode(resource.Fields{
		"stack-set-arn": w.Record(baseSet).Status.Fields["stackSetARN"], "status-details": resource.Fields{"status": "FAILED"},
	})})
	w.Advance(10 * time.Second)
	w.Expect(baseSet, "Created")
	if reads, writes := w.Count(":DescribeStackSet$"), w.Count(":cloudformation:(Create|Update|Delete)|:dynamodb:Transact"); reads != 1 || writes != 0 {
		t.Fatalf("it led to %d reads and %d writes", reads, writes)
	}
}

// The create's answer is lost before it takes effect, and somebody else takes the name.
func TestReplayedCreateDoesNotTakeAStrangersSet(t *testing.T) {
	t.Parallel()
	w := NewWorld(t, sandbox.Options{Parameters: noGrace})
	w.Fault(sandbox.Fault{Caller: "reconcile", Operation: "CreateStackSet", Mode: sandbox.Crash, When: sandbox.Before, Count: 1})
	w.Upload("set.yaml", setManifest("description: ours, "+inAccounts("111111111111", "us-east-1")))
	w.Advance(5 * time.Second)
	_, err := w.CloudFormation().CreateStackSet(ctx, &cloudformation.CreateStackSetInput{StackSetName: new("base"), TemplateBody: new(setTemplate), Description: new("theirs")})
	w.Must(err)
	w.Advance(2 * time.Hour)
	w.Expect(baseSet, "AlreadyExists")
	if got := w.Operations("base"); len(got) > 0 || w.Record(baseSet).Object != nil {
		t.Fatalf("it owns %v, and the set has had %q", w.Record(baseSet).Object, got)
	}
}

// S5: the replay of an operation that still runs is refused as OperationInProgress.
func TestReplayFollowsItsOwnRunningOperation(t *testing.T) {
	t.Parallel()
	w := NewWorld(t, sandbox.Options{ReplayConflicts: true, Latency: 10 * time.Minute})
	w.Fault(sandbox.Fault{Operation: "CreateStackInstances", Mode: sandbox.Fail, When: sandbox.After, Count: 1})
	w.Upload("set.yaml", setManifest(inAccounts("111111111111", "us-east-1")))
	w.Advance(5 * time.Minute)
	w.Expect(baseSet, "Creating", "adding 1 instance")
	w.Advance(6 * time.Minute)
	w.Expect(baseSet, "Created")
	if got := w.Operations("base"); len(got) != 1 {
		t.Fatalf("the operations were %q", got)
	}
}

func TestManagedExecutionQueuesInOrder(t *testing.T) {
	t.Parallel()
	w := NewWorld(t, sandbox.Options{})
	add := func(account string) error {
		_, err := w.CloudFormation().CreateStackInstances(ctx, &cloudformation.CreateStackInstancesInput{StackSetName: new("base"), Accounts: []string{account}, Regions: []string{"us-east-1"}})
		return err
	}
	for i, second := range []string{"OperationInProgressException", ""} {
		w.Upload("set.yaml", setManifest(fmt.Sprintf("managedExecution: {active: %t}", second == "")))
		w.Advance(time.Minute)
		w.Must(add("111111111111"))
		if code := awserr.Code(add("222222222222")); code != second {
			t.Fatalf("a second operation got %q, not %q", code, second)
		}
		if w.Advance(time.Minute); len(w.Instances("base")) != i+1 {
			t.Fatalf("the set has %d instances", len(w.Instances("base")))
		}
	}
}

// Only the reply to CreateStackSet proves that the set is ours, and taking it needs a read of the table.
func TestANewSetIsOwnedWhicheverReadOfTheTableFails(t *testing.T) {
	t.Parallel()
	for skip := range 6 {
		w := NewWorld(t, sandbox.Options{})
		w.populate(1)
		w.Fault(sandbox.Fault{Caller: "reconcile", Operation: "GetItem", Mode: sandbox.Fail, When: sandbox.Before, Skip: skip, Count: 3})
		w.Upload("set.yaml", setManifest(`permissionModel: SERVICE_MANAGED,
  stackInstancesGroup: [{deploymentTargets: {organizationalUnitIds: [r-sand]}, regions: [us-east-1]}]`))
		w.Settle()
		w.Expect(baseSet, "Ready")
	}
}
