package secret

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"

	"konverge/internal/resource"
)

func vaultOf(values ...string) *Vault {
	v := NewVault(aws.Config{})
	for i, value := range values {
		id := fmt.Sprintf("%016x", i)
		v.resolved[id], v.values[id] = resource.SecretPin{Name: id}, value
	}
	return v
}

func TestSealingHidesEverySecretAndRevealingUndoesIt(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"MARKER", `MARKER"2`, "7", "true", `{"k":"MARKER3"}`, "é", " ", "MARKERMARKER"}
	pick := func() string { return pieces[random.IntN(len(pieces))] }
	for range 500 {
		v := vaultOf("MARKER", pick(), pick())
		value := resource.Fields{"text": pick() + pick() + pick(), "list": []any{pick(), json.Number("7"), true, nil}, "object": resource.Fields{"k": "MARKER3"}}
		sealed := v.Seal(value)
		if text := string(resource.Encode(sealed)); strings.Contains(text, "MARKER") {
			t.Fatalf("sealed, %v is %s", value, text)
		}
		if revealed, err := Reveal(context.Background(), v, sealed); err != nil || !reflect.DeepEqual(revealed, any(value)) {
			t.Fatalf("with secrets %v, %v came back as %v, %v", v.values, value, revealed, err)
		}
	}
}

func TestRedaction(t *testing.T) {
	redactor, err := vaultOf(`p@ss "Word"`, "42", "orders").Redactor(context.Background(), Public{Names: []string{"orders-db"}})
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		`bad value p@ss "Word".`:     "bad value (sensitive).",
		`{"a":"p@ss \"Word\""}`:      `{"a":"(sensitive)"}`,
		"?p=p%40ss+%22Word%22":       "?p=(sensitive)",
		"port 42 of account 1234256": "port (sensitive) of account 1234256",
		"user orders of orders-db":   "user (sensitive) of orders-db",
	} {
		if got := redactor.Text(text); got != want {
			t.Errorf("%s became %s, not %s", text, got, want)
		}
	}
}
