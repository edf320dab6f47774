package shipped

import (
	"bytes"
	"os"
	"testing"
)

func TestTheEmbeddedTemplateIsTheShippedOne(t *testing.T) {
	shipped, err := os.ReadFile("../../../template.yaml")
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(shipped, template) {
		t.Fatal("template.yaml has changed; run `make build` to refresh the sandbox's copy")
	}
}
