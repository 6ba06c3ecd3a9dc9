package gitlab_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/terraweft/weft/dispatcher/internal/forge"
)

func TestMembersAreFoundOnAnyPageWhereTheFilterIsIgnored(t *testing.T) {
	f := answering(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("page") == "1" {
			w.Header().Set("X-Next-Page", "2")
			fmt.Fprint(w, `[{"id":9,"state":"active","access_level":30},{"id":1,"state":"blocked","access_level":50}]`)
			return
		}
		fmt.Fprint(w, `[{"id":2,"state":"active","membership_state":"active","access_level":10}]`)
	})
	got, err := f.Members(t.Context(), "org/sre", []forge.User{{ID: 1}, {ID: 2}, {ID: 3}})
	if err != nil || !slices.Equal(got, []forge.User{{ID: 2}}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestAPersonalTokenIsRefusedAResetOfApprovals(t *testing.T) {
	f := answering(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
	if err := f.ResetApprovals(t.Context(), someMR); !errors.Is(err, forge.ErrRefused) {
		t.Errorf("got %v", err)
	}
}
