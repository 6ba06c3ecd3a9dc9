package forge

import (
	"context"
	"time"

	"github.com/terraweft/weft/protocol"
)

// MaxSummaries is how many merge requests one call of Summaries may name.
const MaxSummaries = 100

// Archive tells what has happened on a forge, for when its webhooks did not. All times are by the forge's clock.
type Archive interface {
	// Updated lists a batch of the merge requests that were updated at or after since, the longest ago first.
	Updated(ctx context.Context, repo protocol.Repo, since time.Time) (Batch, error)
	// Summaries reads those of the merge requests that exist.
	Summaries(ctx context.Context, repo protocol.Repo, numbers []int) ([]Summary, error)
	// History reads what was done at or after since.
	History(ctx context.Context, of Summary, since time.Time) (History, error)
	// Reopened reads the latest reopening, which is zero if there was none.
	Reopened(ctx context.Context, mr protocol.MR) (Deed, error)
}

// Batch is part of a list of merge requests.
type Batch struct {
	MRs []Summary
	// Next is the since that gives the rest, and perhaps some of these again. It is zero at the end.
	Next time.Time
	// At is no later than when the list was read.
	At time.Time
}

// Summary is a merge request as a list shows it.
type Summary struct {
	MR protocol.MR
	// Live has only Author, its times and what Differs compares.
	Live MergeRequest
	// Comments counts them, since one may leave UpdatedAt as it is for up to a minute.
	Comments int
}

// History is what people did to a merge request.
type History struct {
	// Comments are oldest first, and leave out the edited ones, Weft's own and the forge's.
	Comments []Comment
	// Push is the latest. It has no By unless it brought the summary's head.
	Push Deed
	// Edit is the latest change of target or end of a draft.
	Edit Deed
}

// Comment is the event that a comment's webhook gives, and when it was written.
type Comment struct {
	Event   Event
	Written time.Time
}

// Deed is who did something, and when.
type Deed struct {
	By User
	At time.Time
}
