package ledger

import (
	"context"
	"database/sql"
	"time"
)

// deleteEndedLogins deletes those of the tokens that are revoked, or have expired by $1.
const deleteEndedLogins = `DELETE FROM logins WHERE owner IN (SELECT hash FROM tokens WHERE revoked <> 0 OR expires <> 0 AND expires <= $1)`

// Logins holds callers' own logins to upstreams.
type Logins struct{ db *database }

// A Login is one caller's, to one upstream.
type Login struct {
	// ID is new for each sign-in, and stays the same when the tokens are renewed.
	ID string
	// Account stands for the upstream and the way of signing in to it. Owner is the
	// caller's credential: the hash of a [Token], or who a JWT is for.
	Account, Owner string
	// Upstream and Caller are the names that people know those by.
	Upstream, Caller string
	Created          time.Time
	// Body has the tokens, encrypted by the gateway.
	Body []byte
}

// Put stores a login in place of its owner's earlier one, unless their token has ended meanwhile.
func (ls *Logins) Put(ctx context.Context, l Login) error {
	return ls.db.write(ctx, survivesPowerLoss, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `INSERT INTO logins VALUES ($1, $2, $3, $4, $5, $6, 0, $7) ON CONFLICT (account, owner)
			DO UPDATE SET id = excluded.id, created = excluded.created, lease_until = 0, body = excluded.body`,
			l.ID, l.Account, l.Owner, storable(l.Upstream), storable(l.Caller), l.Created.UnixMicro(), l.Body)
		if err == nil {
			_, err = tx.ExecContext(ctx, deleteEndedLogins, time.Now().UnixMicro())
		}
		return err
	})
}

// Get returns an owner's login, whose ID is empty if they have none.
func (ls *Logins) Get(ctx context.Context, account, owner string) (Login, error) {
	found, err := ls.query(ctx, "body FROM logins WHERE account = $1 AND owner = $2", account, owner)
	if len(found) == 0 {
		return Login{}, err
	}
	return found[0], err
}

// List returns all logins without their bodies, by caller and upstream.
func (ls *Logins) List(ctx context.Context) ([]Login, error) {
	return ls.query(ctx, "NULL FROM logins ORDER BY caller, upstream, created")
}

func (ls *Logins) query(ctx context.Context, rest string, args ...any) (found []Login, err error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	err = ls.db.each(ctx, "SELECT id, account, owner, upstream, caller, created, "+rest, args, func(rows *sql.Rows) error {
		var l Login
		var created int64
		err := rows.Scan(&l.ID, &l.Account, &l.Owner, &l.Upstream, &l.Caller, &created, &l.Body)
		l.Created = time.UnixMicro(created)
		found = append(found, l)
		return err
	})
	return found, err
}

// Lease takes the sole right to renew a login, for a time or until [Logins.Update].
// It reports false if another has that right, or the login is no longer as it was read.
func (ls *Logins) Lease(ctx context.Context, l Login, lease time.Duration) (bool, error) {
	now := time.Now()
	changed, err := ls.db.exec(ctx, survivesCrash, "UPDATE logins SET lease_until = $1 WHERE id = $2 AND body = $3 AND lease_until < $4",
		now.Add(lease).UnixMicro(), l.ID, l.Body, now.UnixMicro())
	return changed == 1, err
}

// Update replaces a login's body, and ends its lease. It does not bring back one that was deleted.
func (ls *Logins) Update(ctx context.Context, id string, body []byte) error {
	_, err := ls.db.exec(ctx, survivesPowerLoss, "UPDATE logins SET body = $1, lease_until = 0 WHERE id = $2", body, id)
	return err
}

// Delete deletes a login, if it is still there.
func (ls *Logins) Delete(ctx context.Context, id string) error {
	_, err := ls.db.exec(ctx, survivesPowerLoss, "DELETE FROM logins WHERE id = $1", id)
	return err
}
