package driver_test

import (
	"fmt"
	"strings"
	"testing"

	"konverge/internal/driver"
	"konverge/internal/schema"
)

func expectShows(t *testing.T, seen driver.Observation, field, text string, want bool) {
	t.Helper()
	if got := seen.Shows(field, func(value string) bool { return strings.Contains(value, text) }); got != want {
		t.Errorf("whether %s shows %q is %t", field, text, got)
	}
}

func TestAnIgnoredFieldShowsWhatAWSHas(t *testing.T) {
	queue := newAccount(t).manage("SQSQueue")
	const spec = "queueName: jobs, redrivePolicy: {deadLetterTargetArn: 'arn:aws:sqs:us-east-1:123456789012:%s', maxReceiveCount: 17}"
	queue.apply(fmt.Sprintf(spec, "old"))
	queue.subject.Manifest.IgnoreFields = []string{"redrivePolicy"}
	seen := queue.observe(fmt.Sprintf(spec, "new"), false)
	expectShows(t, seen, "RedrivePolicy", ":old", true)
	expectShows(t, seen, "RedrivePolicy", "17", true)
	expectShows(t, seen, "RedrivePolicy", ":new", false)
	expectShows(t, seen, "QueueName", ":old", false)
	expectShows(t, seen, "KmsMasterKeyId", "", false)
}

func TestAWriteOnlyFieldCouldShowAnythingOnceIgnored(t *testing.T) {
	secret := newAccount(t).manage("SecretsManagerSecret")
	const spec = "name: db, secretString: one"
	secret.apply(spec)
	expectShows(t, secret.observe(spec, false), "SecretString", "other", false)
	secret.subject.Manifest.IgnoreFields = []string{"secretString"}
	expectShows(t, secret.observe(spec, false), "SecretString", "other", true)
}

func TestParametersAndTagsShow(t *testing.T) {
	const body = "{Parameters: {Open: {Type: String}, Hidden: {Type: String, NoEcho: true}}, Resources: {" + aTopic + "}}"
	for kind, name := range map[string]string{schema.KindStack: "stackName", schema.KindStackSet: "stackSetName"} {
		t.Run(kind, func(t *testing.T) {
			m := newAccount(t).manage(kind)
			spec := func(value string) string {
				return fmt.Sprintf("%s: s, templateBody: %q, parameters: {Open: %s, Hidden: h}, tags: {team: shop}", name, body, value)
			}
			m.apply(spec("old"))
			m.subject.Manifest.IgnoreFields = []string{"parameters.Open"}
			seen := m.observe(spec("new"), false)
			expectShows(t, seen, "Parameters", "old", true)
			expectShows(t, seen, "Parameters", "new", false)
			expectShows(t, seen, "Tags", "shop", true)
			expectShows(t, seen, "Tags", "old", false)

			m.subject.Manifest.IgnoreFields = []string{"parameters.Hidden"}
			expectShows(t, m.observe(spec("old"), false), "Parameters", "anything", true)
		})
	}
}
