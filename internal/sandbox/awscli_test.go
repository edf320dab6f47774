package sandbox_test

import (
	"bytes"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Each command starts Python, so this runs only when KONVERGE_AWS_CLI names the AWS CLI.
func TestWithTheAWSCLI(t *testing.T) {
	cli := os.Getenv("KONVERGE_AWS_CLI")
	if cli == "" {
		t.Skip("KONVERGE_AWS_CLI is not set")
	}
	s, dir := shipped(t, nil), t.TempDir()
	server := httptest.NewServer(s)
	defer server.Close()
	write := func(name string, content []byte) {
		path := filepath.Join(dir, name)
		equal(t, os.MkdirAll(filepath.Dir(path), 0o700), nil)
		equal(t, os.WriteFile(path, content, 0o600), nil)
	}
	aws := func(command, want string) {
		t.Helper()
		// Version 1 ignores AWS_ENDPOINT_URL for SQS and a few other services, but obeys the flag.
		run := exec.Command(cli, append([]string{"--endpoint-url", server.URL}, strings.Fields(command)...)...)
		run.Dir, run.Env = dir, []string{
			"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME"), "LANG=C.UTF-8", "AWS_ENDPOINT_URL=" + server.URL, "AWS_DEFAULT_REGION=us-east-1",
			"AWS_ACCESS_KEY_ID=sandbox", "AWS_SECRET_ACCESS_KEY=sandbox", "AWS_EC2_METADATA_DISABLED=true",
			"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		}
		if out, err := run.CombinedOutput(); !strings.Contains(string(out), want) {
			t.Errorf("aws %s: %v, want %q in:\n%s", command, err, want, out)
		}
	}

	big := bytes.Repeat([]byte("0123456789abcdef"), 9<<16)
	write("up/a b+é.yaml", []byte("a"))
	write("up/old.yaml", []byte("old"))
	write("up/deep/big", big)
	aws("s3 sync up s3://konverge-manifests --metadata by=me", "upload:")
	equal(t, os.Remove(filepath.Join(dir, "up/old.yaml")), nil)
	aws("s3 sync --delete up s3://konverge-manifests", "delete: s3://konverge-manifests/old.yaml")
	aws("s3 ls s3://konverge-manifests", "a b+é.yaml")
	aws("s3api head-object --bucket konverge-manifests --key deep/big", `"by": "me"`)
	aws("s3api list-object-versions --bucket konverge-manifests --page-size 1 --query DeleteMarkers", "old.yaml")
	aws("s3 mb s3://artifacts", "make_bucket")
	aws("s3 cp s3://konverge-manifests/deep/big s3://artifacts/big", "copy:")
	aws("s3 cp s3://artifacts/big down", "download:")
	equal(t, bytes.Equal(must(os.ReadFile(filepath.Join(dir, "down"))), big), true)
	aws("s3 rm --recursive s3://konverge-manifests", "delete: s3://konverge-manifests/deep/big")
	aws("s3 ls", "konverge-state")

	write("template.yaml", must(os.ReadFile("../../template.yaml")))
	write("infra/poll.asl.json", must(os.ReadFile("../../infra/poll.asl.json")))
	for _, name := range []string{"ingest", "wake", "sweep", "request", "reconcile", "poll"} {
		write("build/"+name+"/bootstrap", []byte(name))
	}
	aws("cloudformation package --template-file template.yaml --s3-bucket artifacts", "CodeUri: s3://artifacts/")
	aws("cloudformation describe-stacks --stack-name konverge", `"OutputValue": "konverge-manifests"`)
	aws(`cloudcontrol create-resource --type-name Test::Shop::Widget --desired-state {"Name":"w"}`, "IN_PROGRESS")
	s.Advance(time.Minute)
	aws("cloudcontrol get-resource --type-name Test::Shop::Widget --identifier w", widgetARN)
	aws("dynamodb scan --table-name konverge", `"Count": 0`)
	aws("sqs get-queue-url --queue-name absent", "NonExistentQueue")
	aws("sts get-caller-identity", "123456789012")
	aws("ec2 describe-vpcs", "does not model")
}
