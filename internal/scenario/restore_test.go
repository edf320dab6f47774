package scenario

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"konverge/internal/sandbox"
)

// TestRestoringTheTable follows the runbook's steps, from a backup that knows
// nothing of a create, a replacement, an edit, a rename, an abandonment and a namespace.
func TestRestoringTheTable(t *testing.T) {
	for name, age := range map[string]time.Duration{"recent": 10 * time.Minute, "older than AWS's record of a request": 8 * 24 * time.Hour} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			restoreTheTable(t, age)
		})
	}
}

func restoreTheTable(t *testing.T, age time.Duration) {
	w := NewWorld(t, sandbox.Options{Parameters: shortGrace})
	// Each VPC is a name, a block and annotations. Their identifiers are generated, so AWS refuses no duplicate.
	vpcs := map[string][]string{
		"same": {"10.0.0.0/16"}, "replaced": {"10.1.0.0/16"}, "old-name": {"10.2.0.0/16"}, "abandoned": {"10.3.0.0/16"},
	}
	dir := t.TempDir()
	write := func() (text string) {
		text = "apiVersion: v1\nkind: Namespace\nmetadata: {name: late}\n"
		for _, name := range slices.Sorted(maps.Keys(vpcs)) {
			one := Manifest("EC2VPC", strings.TrimPrefix(name, "late/"), "{cidrBlock: "+vpcs[name][0]+"}", append(slices.Clone(vpcs[name][1:]), "replace-policy: allow", "drift-policy: correct")...)
			if strings.HasPrefix(name, "late/") {
				one = strings.Replace(one, "metadata:\n", "metadata:\n  namespace: late\n", 1)
			}
			text += one
		}
		w.Must(os.WriteFile(filepath.Join(dir, "net.yaml"), []byte(text), 0o644))
		return text
	}
	push := func() { w.Upload("net.yaml", write()); w.Settle() }
	push()
	vpcs["in-flight"] = []string{"10.4.0.0/16"}
	w.Upload("net.yaml", write())
	w.Advance(time.Second)
	w.Expect("EC2VPC/in-flight", "Creating")
	backup := w.items()

	w.Settle()
	vpcs["new"], vpcs["late/new"], vpcs["replaced"] = []string{"10.5.0.0/16"}, []string{"10.6.0.0/16"}, []string{"10.7.0.0/16"}
	vpcs["new-name"], vpcs["abandoned"] = []string{"10.2.0.0/16", "renamed-from: EC2VPC/old-name"}, []string{"10.3.0.0/16", "deletion-policy: abandon"}
	delete(vpcs, "old-name")
	push()
	delete(vpcs, "abandoned")
	vpcs["new-name"] = vpcs["new-name"][:1]
	push()
	w.Changes()

	// 1 and 2: stop the functions that write to AWS, and put the backup in the table's place.
	w.Fault(sandbox.Fault{Caller: "reconcile", Mode: sandbox.Crash})
	w.Fault(sandbox.Fault{Caller: "poll", Mode: sandbox.Crash})
	w.Fault(sandbox.Fault{On: sandbox.OnEvent, DetailType: "Scheduled Event", Mode: sandbox.Drop}) // Only to keep the wait cheap.
	w.Advance(age)
	for _, item := range w.items() {
		w.deleteItem(item)
	}
	for _, item := range backup {
		w.putItem(item)
	}
	// 3: pause, start the functions, and let the files be read.
	for _, namespace := range []string{"default", "late"} {
		w.prints("paused", "pause", "--all", "-n", namespace)
	}
	w.ClearFaults()
	w.Advance(10 * time.Minute)
	if status := w.prints(`late/EC2VPC/new`, "status"); strings.Contains(status, "not yet read") {
		t.Fatal(status)
	}
	// 4: forget what no file declares.
	for _, r := range w.Records() {
		if r.Deletion != nil {
			w.prints("forgotten", "forget", r.Key.String(), "--yes")
		}
	}
	if plan, _ := w.Konverge(dir, "plan", "net.yaml"); !strings.Contains(plan, "EC2VPC/new will be created") {
		t.Fatalf("the plan does not warn of the duplicates:\n%s", plan)
	}
	// 5: adopt what export finds.
	exported := w.prints("[56] resources exported", "export", "EC2VPC")
	for _, vpc := range w.Resources("AWS::EC2::VPC") {
		for name, declared := range vpcs {
			if declared[0] == vpc.Properties["CidrBlock"] && strings.Contains(exported, vpc.Identifier) {
				vpcs[name] = append(declared, "adopt: "+vpc.Identifier)
			}
		}
	}
	write()
	if plan, _ := w.Konverge(dir, "plan", "net.yaml"); !strings.Contains(plan, "0 to create, 0 to update, 0 to replace, 0 to delete") {
		t.Fatal(plan)
	}
	// 6: push, and resume.
	push()
	for _, namespace := range []string{"default", "late"} {
		w.prints("resumed", "resume", "--all", "-n", namespace)
	}
	w.Settle()
	// 7: what was replaced still has its old object on record.
	w.Expect("EC2VPC/replaced", "TargetChanged")
	w.prints("forgotten", "forget", "EC2VPC/replaced", "--yes")
	w.Settle()
	for name := range vpcs {
		namespace, short := filepath.Split(name)
		w.Expect(namespace+"EC2VPC/"+short, "Ready")
	}
	if changes := w.Changes(); len(changes) > 0 {
		t.Fatalf("the restore did %v", changes)
	}
}
