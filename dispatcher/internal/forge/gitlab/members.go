package gitlab

import (
	"context"
	"net/http"
	"slices"

	api "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/terraweft/weft/dispatcher/internal/forge"
)

// member has membership_state, which the client's own type lacks.
type member struct {
	ID          int64                `json:"id"`
	Account     string               `json:"state"`
	Membership  string               `json:"membership_state"` // Free leaves it out
	AccessLevel api.AccessLevelValue `json:"access_level"`
}

func (m member) counts() bool {
	return m.Account == "active" && (m.Membership == "" || m.Membership == "active") && m.AccessLevel >= api.GuestPermissions
}

// Members implements [forge.Forge].
func (f *Forge) Members(ctx context.Context, group string, among []forge.User) ([]forge.User, error) {
	query := struct {
		api.ListOptions
		UserIDs []int64 `url:"user_ids[]"`
		State   string  `url:"state"`
	}{State: "active"}
	for _, user := range among {
		query.UserIDs = append(query.UserIDs, user.ID)
	}
	active := map[int64]bool{}
	err := f.eachPage(ctx, "listing the members of the group "+group, func(page api.ListOptions) (*api.Response, error) {
		query.ListOptions = page
		request, err := f.client.NewRequest(http.MethodGet, "groups/"+api.PathEscape(group)+"/members/all", &query, []api.RequestOptionFunc{api.WithContext(ctx)})
		if err != nil {
			return nil, err
		}
		var members []member
		resp, err := f.client.Do(request, &members)
		for _, m := range members {
			active[m.ID] = active[m.ID] || m.counts()
		}
		return resp, err
	})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(among), func(user forge.User) bool { return !active[user.ID] }), nil
}

// eachPage has read fetch every page of a list in turn.
func (f *Forge) eachPage(ctx context.Context, what string, read func(api.ListOptions) (*api.Response, error)) error {
	for page := (api.ListOptions{Page: 1, PerPage: pageSize}); ; {
		resp, err := read(page)
		if err != nil || resp.NextPage <= page.Page {
			return f.check(ctx, what, resp, err)
		}
		page.Page = resp.NextPage
	}
}
