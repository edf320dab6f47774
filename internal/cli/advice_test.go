package cli

import (
	"io"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"konverge/internal/resource"
)

var suggested = regexp.MustCompile("`konverge ([^`]*)`")

func TestAdvice(t *testing.T) {
	key := resource.Key{Namespace: "prod", Kind: "CloudFormationStack", Name: "db"}
	for _, c := range []struct {
		reason  resource.Reason
		blocker resource.Blocker
		want    string
	}{
		{resource.AwaitingApproval, resource.Blocker{Code: resource.CodeApprovalPolicy}, "`konverge approve prod/CloudFormationStack/db`"},
		{resource.DeletionHeld, resource.Blocker{Code: resource.CodeDeletionLimit}, "`konverge approve --deletions -n prod`"},
		{resource.Paused, resource.Blocker{Code: resource.CodePausedByRequest, Resource: "Namespace/prod"}, "`konverge resume Namespace/prod`"},
		{resource.Paused, resource.Blocker{Code: resource.CodeNamespacePaused, Resource: "Namespace/former"}, "`konverge resume --all -n former`"},
		{resource.Error, resource.Blocker{Code: resource.CodeDeleteFailed, Parts: "A,B"}, "`--retain A,B`"},
		{resource.ReferenceNotReady, resource.Blocker{Code: resource.CodeMissingField, Resource: "default/SQSQueue/q"}, "`konverge get SQSQueue/q -o yaml`"},
		// The other resource is in a namespace that a tenant may not know of.
		{resource.InUse, resource.Blocker{Code: resource.CodeInUse}, "Remove what uses it first"},
		{resource.Error, resource.Blocker{Code: "OfALaterRelease"}, "`konverge retry prod/CloudFormationStack/db`"},
	} {
		if got := (adviser{}).next(key, c.reason, c.blocker); !strings.Contains(got, c.want) {
			t.Errorf("%s %v: got %q", c.reason, c.blocker, got)
		}
	}
}

func TestEverySuggestedCommandParses(t *testing.T) {
	s := newSession(Env{Stdout: io.Discard, Stderr: io.Discard})
	s.deployment, s.region = "other", "eu-west-1"
	key := resource.Key{Namespace: "prod", Kind: "SQSQueue", Name: "q"}
	var all string
	for code := range adviceByCode {
		all += s.adviser().next(key, "", resource.Blocker{Code: code, Resource: "Namespace/prod", File: "a.yaml", Parts: "A"})
	}
	for reason := range adviceByReason {
		all += s.adviser().next(key, reason, resource.Blocker{})
	}
	if strings.Contains(all, "{") {
		t.Errorf("a placeholder is left in %s", all)
	}
	for _, command := range suggested.FindAllStringSubmatch(all, -1) {
		pasted := newSession(s.Env)
		found, args, err := rootCommand(pasted).Find(strings.Fields(command[1]))
		if err == nil {
			err = found.ParseFlags(args)
		}
		if err != nil {
			t.Fatalf("%s: %v", command[0], err)
		}
		offline := found.Name() == "validate" || found.Name() == "explain"
		if !offline && (pasted.deployment != s.deployment || pasted.region != s.region) {
			t.Errorf("%s reaches another deployment", command[0])
		}
	}
}

func TestTheRunbookHasEveryCode(t *testing.T) {
	source, _ := os.ReadFile("../resource/blocker.go")
	runbook, _ := os.ReadFile("../../docs/runbook.md")
	codes := regexp.MustCompile(`Code = "(\w+)"`).FindAllStringSubmatch(string(source), -1)
	if len(codes) < len(adviceByCode) {
		t.Fatalf("found only %d codes", len(codes))
	}
	for _, code := range codes {
		if !strings.Contains(string(runbook), "\n| `"+code[1]+"` |") {
			t.Errorf("%s has no row", code[1])
		}
	}
}

func TestAWaitJudgesByTheCause(t *testing.T) {
	r := newRig(t)
	r.upload("a.yaml", queueManifest("a", `delaySeconds: "${{ SQSQueue/missing.spec.delaySeconds }}"`))
	r.box.Advance(20 * time.Minute)
	r.expect(ExitTimedOut, "SQSQueue/a is ReferenceNotFound.*\n +Declare SQSQueue/missing", "wait --timeout 5s")

	r.upload("p.yaml", declare("AWSProvider", "p", "roleArn: 5"))
	r.upload("b.yaml", queueManifest("b", "providerRef: {name: p}"))
	r.expect(ExitFailed, "SQSQueue/b is Blocked: it waits for AWSProvider/p.*\n +`konverge describe AWSProvider/p`", "wait SQSQueue/b")
}
