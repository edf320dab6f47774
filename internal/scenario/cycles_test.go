package scenario

import (
	"fmt"
	"testing"

	"konverge/internal/sandbox"
)

func upload(key, text string) func(*World) { return func(w *World) { w.Upload(key, text) } }

// shortGrace keeps the sweeps of deletions quick.
var shortGrace = map[string]string{"DeletionGraceSeconds": "20"}

func TestCrashSweep(t *testing.T) {
	// A VPC's identifier is generated, so nothing but the token stops a second one.
	vpc := func(spec string, annotations ...string) string { return Manifest("EC2VPC", "v", spec, annotations...) }
	plain := vpc(`{cidrBlock: 10.0.0.0/16}`)
	subnet := Manifest("EC2Subnet", "s", `{vpcId: "${{ EC2VPC/v.status.vpcId }}", cidrBlock: 10.0.1.0/24}`, "replace-policy: allow")
	role := func(path string) string {
		return Manifest("IAMRole", "r", `{roleName: r, path: `+path+`, assumeRolePolicyDocument: {Statement: []}}`, "replace-policy: allow")
	}
	queues := func(from, to int) (text string) {
		for i := from; i < to; i++ {
			text += Manifest("SQSQueue", fmt.Sprint("q", i), fmt.Sprintf(`{queueName: q%d}`, i))
		}
		return text
	}
	for name, cycle := range map[string]LifeCycle{
		"create":                  {Run: upload("v.yaml", plain)},
		"create, replay conflict": {Options: sandbox.Options{ReplayConflicts: true}, Run: upload("v.yaml", plain)},
		"update":                  {Before: upload("v.yaml", plain), Run: upload("v.yaml", vpc(`{cidrBlock: 10.0.0.0/16, enableDnsHostnames: true}`))},
		"delete":                  {Before: upload("v.yaml", plain+subnet), Run: func(w *World) { w.Remove("v.yaml") }},
		"replace, create first":   {Before: upload("v.yaml", plain), Run: upload("v.yaml", vpc(`{cidrBlock: 10.1.0.0/16}`, "replace-policy: allow"))},
		"replace, delete first":   {Before: upload("r.yaml", role("/a/")), Run: upload("r.yaml", role("/b/"))},
		"rename":                  {Before: upload("v.yaml", plain), Run: upload("v.yaml", Manifest("EC2VPC", "w", `{cidrBlock: 10.0.0.0/16}`, "renamed-from: EC2VPC/v"))},
		"many documents":          {Before: upload("q.yaml", queues(0, 2)), Run: upload("q.yaml", queues(1, 3))},
		"move": {Before: upload("a.yaml", plain), Run: func(w *World) {
			w.Remove("a.yaml")
			w.Upload("b.yaml", plain)
		}},
		"approval": {Before: upload("v.yaml", vpc(`{cidrBlock: 10.0.0.0/16}`, "approval: always")), Run: func(w *World) {
			if output, code := w.Konverge("", "approve", "EC2VPC/v", "--yes"); code != 0 {
				w.T.Fatalf("approve exited %d: %s", code, output)
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cycle.Options.Parameters = shortGrace
			CrashSweep(t, cycle)
		})
	}
}
