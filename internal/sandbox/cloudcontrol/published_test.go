package cloudcontrol

import (
	"archive/tar"
	"compress/gzip"
	"io"
	"os"
	"path"
	"strings"
	"testing"

	"konverge/internal/sandbox/sim"
)

type archive map[string][]byte

func (a archive) TypeNames() []string            { return sortedKeys(a) }
func (a archive) Raw(name string) ([]byte, bool) { return a[name], a[name] != nil }

func published(t *testing.T) archive {
	if os.Getenv("KONVERGE_SCHEMAS") == "" {
		t.Skip("KONVERGE_SCHEMAS does not name a .tar.gz of provider schemas")
	}
	file, err := os.Open(os.Getenv("KONVERGE_SCHEMAS"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	schemas, entries := archive{}, tar.NewReader(unzipped)
	for header, err := entries.Next(); err == nil; header, err = entries.Next() {
		if name, ok := strings.CutSuffix(path.Base(header.Name), ".json"); ok {
			schemas[strings.ReplaceAll(name, "--", "::")], _ = io.ReadAll(entries)
		}
	}
	return schemas
}

func TestEveryPublishedTypeCompilesAndGetsItsOwnIdentifiers(t *testing.T) {
	schemas, world := published(t), sim.NewWorld(true, 1)
	store := NewStore(world, schemas)
	for _, name := range schemas.TypeNames() {
		kind, err := store.Type(name)
		if err != nil {
			t.Error(err)
			continue
		}
		if !kind.Supports("create") {
			continue
		}
		if _, err := kind.validator(); err != nil {
			t.Errorf("%s: %.300v", name, err)
		}
		var ids [2]string
		for i := range ids {
			m := Model{}
			kind.settle(kind.root, m, false)
			kind.generate(world, Home(name), m, "")
			ids[i] = identifier(kind.doc.PrimaryIdentifier, m)
		}
		// A type that is named after its account, or from a fixed list, exists once.
		single := strings.Contains(ids[0], sim.HomeAccount) || kind.nodeAt(kind.doc.PrimaryIdentifier[0]).Enum != nil
		if ids[0] == "" || ids[0] == ids[1] && !single {
			t.Errorf("%s: identifiers %q", name, ids)
		}
	}
}
