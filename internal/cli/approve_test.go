package cli

import (
	"fmt"
	"testing"
	"time"
)

func TestApprovingDeletionsCoversReplacedObjects(t *testing.T) {
	r := newRigWith(t, map[string]string{"MaxDeletions": "1"})
	for version := range 2 {
		var text string
		for _, name := range []string{"a", "b", "c"} {
			text += fmt.Sprintf("---\n{apiVersion: aws.konfig.io/v1alpha1, kind: SQSQueue, spec: {queueName: %s%d},"+
				" metadata: {name: %[1]s, annotations: {aws.konfig.io/replace-policy: allow}}}\n", name, version)
		}
		r.write("a.yaml", text)
		r.expect(0, "3 ready", "apply --wait .")
	}
	r.box.Advance(10 * time.Minute)
	if deletes := r.count("DeleteResource"); deletes > 1 {
		t.Fatalf("%d were deleted past the limit", deletes)
	}
	r.expect(0, "Awaiting approval:\n.*the object that it replaced", "status")
	r.expect(0, "Next: .*`konverge approve --deletions -n default`", "describe SQSQueue/a SQSQueue/b")
	r.expect(0, "approved", "approve --deletions --yes")
	r.box.Advance(time.Minute)
	if deletes := r.count("DeleteResource"); deletes != 3 {
		t.Fatalf("%d were deleted after the approval", deletes)
	}
}
