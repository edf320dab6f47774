package scenario

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"konverge/internal/resource"
	"konverge/internal/sandbox"
)

func parameter(name, value string, annotations ...string) string {
	return Manifest("SSMParameter", name, fmt.Sprintf(`{parameterName: /%s, type: String, value: %q}`, name, value), annotations...)
}

func (w *World) expectAllReady(count int) {
	records := w.Records()
	if len(records) != count {
		w.T.Fatalf("there are %d records, not %d", len(records), count)
	}
	for _, r := range records {
		w.Expect(r.Key.String(), "Ready")
	}
}

func (w *World) expectValues(value string) {
	for _, r := range w.Resources("AWS::SSM::Parameter") {
		if r.Properties["Value"] != value {
			w.T.Fatalf("%s is %v, not %s", r.Identifier, r.Properties["Value"], value)
		}
	}
}

func TestAChainConvergesPastLambdasLoopDetection(t *testing.T) {
	t.Parallel()
	length := max(100/slowdown, 20)
	w := NewWorld(t, sandbox.Options{Latency: time.Second})
	var chain strings.Builder
	for i := 1; i < length; i++ {
		chain.WriteString(parameter(fmt.Sprint("p", i), fmt.Sprintf("${{ SSMParameter/p%d.spec.value }}", i-1)))
	}
	w.Upload("chain.yaml", parameter("p0", "one")+chain.String())
	w.Advance(time.Duration(length) * time.Second)
	w.expectAllReady(length)
	w.Upload("chain.yaml", parameter("p0", "two")+chain.String())
	w.Advance(time.Duration(length) * time.Second)
	w.expectAllReady(length)
	w.expectValues("two")

	// With nothing to do in AWS, each step queues the next directly, and no sweep may be needed.
	w.Upload("chain.yaml", strings.ReplaceAll(parameter("p0", "two")+chain.String(), "annotations:\n", "annotations:\n    "+resource.AnnotationPrefix+"drift-policy: report\n"))
	w.Advance(0)
	w.expectAllReady(length)
}

func TestOneTargetWithManyDependents(t *testing.T) {
	t.Parallel()
	dependents := max(1000/slowdown, 110)
	w := NewWorld(t, sandbox.Options{Latency: time.Second})
	var users strings.Builder
	for i := range dependents {
		users.WriteString(parameter(fmt.Sprint("p", i), "${{ SSMParameter/root.spec.value }}"))
	}
	w.Upload("users.yaml", users.String())
	w.Upload("root.yaml", parameter("root", "one"))
	w.Advance(2 * time.Second)
	w.expectAllReady(dependents + 1)
	w.Upload("root.yaml", parameter("root", "two"))
	w.Advance(2 * time.Second)
	w.expectValues("two")
	if scans := w.Count("Scan"); scans > 0 {
		t.Fatalf("the table was scanned %d times", scans)
	}
}

func TestOneDependentWithMoreTargetsThanATransactionHolds(t *testing.T) {
	t.Parallel()
	w := NewWorld(t, sandbox.Options{Parameters: shortGrace})
	var targets strings.Builder
	var names []string
	for i := range 110 {
		targets.WriteString(parameter(fmt.Sprint("p", i), "x"))
		names = append(names, fmt.Sprint("SSMParameter/p", i))
	}
	w.Upload("last.yaml", parameter("last", "x", "depends-on: "+strings.Join(names, ",")))
	w.Upload("targets.yaml", targets.String())
	w.Advance(4 * time.Second)
	w.expectAllReady(111)
	w.Remove("last.yaml")
	w.Advance(30 * time.Second)
	if r := w.Record("SSMParameter/last"); !r.Gone() || len(r.Links) > 0 {
		t.Fatalf("it is %s and still has %d links", r.State.Reason, len(r.Links))
	}
}
