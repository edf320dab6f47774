package act

import (
	"slices"
	"strconv"
	"testing"

	"konverge/internal/resource"
	"konverge/internal/store"
)

func TestLinksChangeInPartsAndAreNeverTooFew(t *testing.T) {
	keys := func(from, to int) (keys []resource.Key) {
		for i := from; i < to; i++ {
			keys = append(keys, resource.Key{Name: strconv.Itoa(i)})
		}
		return keys
	}
	old, wanted := keys(0, 150), keys(100, 300)
	saved := old
	for complete := false; !complete; {
		var next []resource.Key
		next, complete = towards(saved, wanted)
		if changes := len(without(next, saved)) + len(without(saved, next)); changes == 0 || changes > store.MaxLinkChanges {
			t.Fatalf("one save changes %d links", changes)
		}
		if len(without(old, next)) > 0 && len(without(wanted, next)) > 0 {
			t.Fatal("an old link went before all the new ones were there")
		}
		saved = next
	}
	if !slices.Equal(saved, wanted) {
		t.Errorf("it ends with %v", saved)
	}
}
