package auth_test

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/auth"
	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/shared/token"
)

const day = 24 * time.Hour

// bench is tokens in a real database, under a clock that starts in 2000 and jumps.
type bench struct {
	*auth.Tokens
	t     *testing.T
	dir   string
	store *store.Store
}

func onBench(t *testing.T, test func(*testing.T, *bench)) {
	synctest.Test(t, func(t *testing.T) {
		b := &bench{t: t, dir: t.TempDir()}
		b.open()
		defer func() { assert.NoError(t, b.store.Close()) }()
		test(t, b)
	})
}

func (b *bench) open() {
	var err error
	b.store, err = store.Open(b.dir, 0, zerolog.Nop())
	require.NoError(b.t, err)
	b.Tokens, err = auth.OpenTokens(b.store)
	require.NoError(b.t, err)
}

// restartAfter lets time pass with the database closed, so that its timers need not keep up.
func (b *bench) restartAfter(d time.Duration) {
	require.NoError(b.t, b.store.Close())
	time.Sleep(d)
	b.open()
}

func (b *bench) works(secret string) bool {
	_, err := b.Check(secret)
	return err == nil
}

func TestATokenStoredBeforeExpiryExistedNeverExpires(t *testing.T) {
	onBench(t, func(t *testing.T, tokens *bench) {
		record, err := hex.DecodeString("a4016361626302656167656e7403626e31051a386d4380")
		require.NoError(t, err)
		hash := sha256.Sum256([]byte("SESAME"))
		var batch store.Batch
		batch.Set(store.Tokens.Key(string(hash[:])), record)
		require.NoError(t, tokens.store.Write(&batch))

		tokens.restartAfter(100 * 365 * day)
		g, err := tokens.Check("SESAME")
		require.NoError(t, err)
		assert.Equal(t, auth.Grant{ID: "abc", Role: auth.Agent, Node: "n1", Created: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)}, g)
	})
}

func TestATokenExpiresOnTimeAcrossARestart(t *testing.T) {
	onBench(t, func(t *testing.T, tokens *bench) {
		g, secret, err := tokens.Create(auth.Grant{Role: auth.Reader, Lifetime: day})
		require.NoError(t, err)

		tokens.restartAfter(day - time.Second)
		assert.True(t, tokens.works(secret))
		assert.Empty(t, tokens.Expired())
		time.Sleep(time.Second)
		_, err = tokens.Check(secret)
		require.EqualError(t, err, "token "+g.ID+" expired at 2000-01-02T00:00:00Z")
		assert.Equal(t, map[string]auth.Grant{g.ID: g}, tokens.Expired())

		_, err = tokens.Revoke(secret)
		require.NoError(t, err)
		tokens.restartAfter(0)
		assert.Empty(t, tokens.List())
	})
}

func TestRotationOverlapsAndNeverProlongs(t *testing.T) {
	onBench(t, func(t *testing.T, tokens *bench) {
		old, oldSecret, err := tokens.Create(auth.Grant{Role: auth.Agent, Node: "n1", Note: "rack 4", Lifetime: 90 * day})
		require.NoError(t, err)
		tokens.restartAfter(10 * day)
		_, _, err = tokens.Rotate(old.ID, day)
		require.NoError(t, err)

		// Again, as someone would who had lost the first successor.
		next, nextSecret, err := tokens.Rotate(old.ID, 7*day)
		require.NoError(t, err)
		now := time.Now().UTC()
		assert.Equal(t, auth.Grant{
			ID: next.ID, Role: auth.Agent, Node: "n1", Note: "rack 4", Lifetime: 90 * day, Created: now, Expires: now.Add(90 * day),
		}, next)
		assert.Equal(t, next.ID, tokens.List()[0].ReplacedBy)

		tokens.restartAfter(day - time.Second)
		assert.Equal(t, []bool{true, true}, []bool{tokens.works(oldSecret), tokens.works(nextSecret)})
		time.Sleep(time.Second)
		assert.Equal(t, []bool{false, true}, []bool{tokens.works(oldSecret), tokens.works(nextSecret)})

		_, _, err = tokens.Rotate(nextSecret, 0)
		require.NoError(t, err)
		assert.False(t, tokens.works(nextSecret))
		_, _, err = tokens.Rotate("", 0)
		assert.ErrorIs(t, err, auth.ErrNotFound)
	})
}

func TestTheOwnerGetsOneLastingAdminToken(t *testing.T) {
	onBench(t, func(t *testing.T, tokens *bench) {
		_, reader, err := tokens.Create(auth.Grant{Role: auth.Reader})
		require.NoError(t, err)
		_, passing, err := tokens.Create(auth.Grant{Role: auth.Admin, Lifetime: day})
		require.NoError(t, err)

		secrets := map[string]bool{}
		for _, known := range []string{reader, passing, "", "nonsense"} {
			secret, err := tokens.Owner(known)
			require.NoError(t, err)
			secrets[secret] = true
			g, err := tokens.Check(secret)
			require.NoError(t, err)
			assert.Equal(t, auth.Admin, g.Role)
			assert.Zero(t, g.Expires)
		}
		assert.Len(t, secrets, 1)
		assert.Len(t, tokens.List(), 3)
	})
}

func TestABoundSecretSpeaksForOneNodeWhileItsSharedTokenWorks(t *testing.T) {
	onBench(t, func(t *testing.T, tokens *bench) {
		bind := func(secret, node string) string { return token.Token{Secret: secret}.Bind(node).Secret }
		_, shared, err := tokens.Create(auth.Grant{Role: auth.Agent, Lifetime: day})
		require.NoError(t, err)
		_, admin, err := tokens.Create(auth.Grant{Role: auth.Admin})
		require.NoError(t, err)
		made, reserved, err := tokens.Create(auth.Grant{Role: auth.Agent, Node: "n3"})
		require.NoError(t, err)
		_, _, err = tokens.Rotate(made.ID, day)
		require.NoError(t, err)
		tokens.restartAfter(0)

		own := bind(shared, "n1.example")
		g, err := tokens.Check(own)
		require.NoError(t, err)
		assert.Equal(t, "n1.example", g.Node)
		assert.NotContains(t, own, shared)
		for _, secret := range []string{
			strings.Replace(own, ".n1.", ".n2.", 1), bind(own, "n2"), bind(shared, ""), bind(admin, "n2"), bind(reserved, "n2"), bind(shared, "n3"),
			bind(shared, "N3"), bind(shared, "n3."), bind(shared, " n3"), bind(shared, "*"),
		} {
			assert.False(t, tokens.works(secret), secret)
		}

		_, err = tokens.Revoke(made.ID)
		require.NoError(t, err)
		assert.Equal(t, []string{"n3"}, tokens.Reserved(), "its successor is left")
		tokens.restartAfter(day)
		assert.False(t, tokens.works(own))
	})
}

func TestNoRevocationRevivesAToken(t *testing.T) {
	onBench(t, func(t *testing.T, tokens *bench) {
		_, shared, err := tokens.Create(auth.Grant{Role: auth.Agent})
		require.NoError(t, err)
		leaked := token.Token{Secret: shared}.Bind("n1").Secret
		create := func() string {
			_, secret, err := tokens.Create(auth.Grant{Role: auth.Agent, Node: "n1"})
			require.NoError(t, err)
			return secret
		}

		first := create()
		_, err = tokens.Revoke(leaked)
		require.ErrorContains(t, err, "n1 has one of its own")
		assert.True(t, tokens.works(first))
		_, err = tokens.Revoke(first)
		require.NoError(t, err)
		tokens.restartAfter(day)
		assert.False(t, tokens.works(leaked))
		_, _, err = tokens.Rotate("", 0)
		require.ErrorIs(t, err, auth.ErrNotFound, "the mark is no token")

		second, third := create(), create()
		assert.Len(t, tokens.List(), 3)
		assert.True(t, tokens.works(second))
		mark, err := tokens.ShutOut("n1")
		require.NoError(t, err)
		tokens.restartAfter(0)
		assert.Equal(t, []auth.Grant{mark}, tokens.List()[1:])
		for _, secret := range []string{leaked, first, second, third} {
			assert.False(t, tokens.works(secret))
		}
	})
}
