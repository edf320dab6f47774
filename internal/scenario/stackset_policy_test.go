package scenario

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"konverge/internal/cli"
	"konverge/internal/resource"
	"konverge/internal/sandbox"
	"konverge/internal/sandbox/template"
)

// holder is the configuration of somebody who has only one of the policies in infra/.
func (w *World) holder(policy string) aws.Config {
	source, err := os.ReadFile("../../infra/policy-" + policy + ".yaml")
	w.Must(err)
	parsed, err := template.Parse(source)
	w.Must(err)
	scope := template.Scope{Template: parsed, Account: sandbox.Account, Region: sandbox.Region, Parameters: map[string]string{
		"Deployment": sandbox.StackName, "ManifestBucket": sandbox.ManifestBucket, "StateBucket": sandbox.StateBucket, "Namespace": "shop",
	}}
	document, err := scope.Evaluate(parsed.Resources["Policy"].Properties["PolicyDocument"])
	w.Must(err)
	var rule sandbox.RoleRule
	w.Must(json.Unmarshal(resource.Encode(document), &rule.Policy))
	role, cfg := "arn:aws:iam::"+sandbox.Account+":role/"+policy, w.AWS()
	w.SetRole(role, rule)
	cfg.Credentials = stscreds.NewAssumeRoleProvider(sts.NewFromConfig(w.AWS()), role)
	return cfg
}

func TestPoliciesAllowTheirCommandsAndNoOthers(t *testing.T) {
	t.Parallel()
	w, dir := NewWorld(t, sandbox.Options{}), t.TempDir()
	w.Upload("setup.yaml", Manifest("AWSProvider", "shop", `{roleArn: "arn:aws:iam::222222222222:role/shop", allowedNamespaces: [shop]}`))
	w.Advance(5 * time.Second)
	for name, text := range map[string]string{
		"held.yaml":               Manifest("SQSQueue", "held", "{queueName: held}", "approval: always"),
		"namespaces/shop/q.yaml":  Manifest("SQSQueue", "q", "{queueName: q, providerRef: {name: shop}}"),
		"namespaces/shop2/q.yaml": Manifest("SQSQueue", "q", "{queueName: q}"),
	} {
		w.Must(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		w.Must(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	const denied = -1
	for _, try := range []struct {
		policy, command string
		exit            int
	}{
		{"reader", "apply held.yaml", denied},
		{"approver", "apply held.yaml", denied},
		{"tenant", "apply held.yaml", denied},
		{"author", "plan held.yaml", 0},
		{"author", "apply held.yaml --wait", 3},
		{"author", "inventory stacksets", 0},
		{"author", "approve SQSQueue/held --yes", denied},
		{"reader", "get -A", 0},
		{"reader", "describe SQSQueue/held", 0},
		{"reader", "plan held.yaml", denied},
		{"reader", "approve SQSQueue/held --yes", denied},
		{"approver", "approve SQSQueue/held --yes --wait", 0},
		{"approver", "pause SQSQueue/held", 0},
		{"approver", "resume SQSQueue/held", 0},
		{"reader", "status", 0},
		{"tenant", "plan namespaces/shop", 0},
		{"tenant", "apply namespaces/shop --wait", 0},
		{"tenant", "describe -n shop SQSQueue/q", 0},
		{"tenant", "status -n shop", 0},
		{"tenant", "get SQSQueue/held", denied},
		{"tenant", "plan namespaces/shop2", denied},
		{"tenant", "apply namespaces/shop2", denied},
		{"tenant", "inventory stacksets", denied},
	} {
		var output lockedBuffer
		env, cfg := w.Env(dir, strings.Fields(try.command)...), w.holder(try.policy)
		env.Stdout, env.Stderr, env.AWS = &output, &output, func(context.Context) (aws.Config, error) { return cfg, nil }
		code, text := cli.Main(ctx, env), output.text.String()
		if code == 1 && (strings.Contains(text, "AccessDenied") || strings.Contains(text, "Forbidden") || strings.Contains(text, "not authorized")) {
			code = denied
		}
		if code != try.exit {
			t.Errorf("%s: konverge %s exited %d, not %d:\n%s", try.policy, try.command, code, try.exit, text)
		}
	}
}
