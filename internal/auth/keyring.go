package auth

import (
	"context"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/config"
)

type digest = [sha256.Size]byte

// keyring holds named secrets in the framework's formats: plain:v, sha256:hex,
// pbkdf2_sha256:iterations:salt:digest, or a bare value.
type keyring struct {
	secrets []*secret
	// stretching admits one PBKDF2 run at a time, so wrong guesses cannot take every core.
	stretching chan struct{}
}

type secret struct {
	name string
	// known is the SHA-256 of the secret. For PBKDF2, it is learnt from the first match.
	known atomic.Pointer[digest]

	iterations int
	salt       string
	stretched  []byte
}

func newKeyring(variable string, pairs config.Pairs) (*keyring, error) {
	ring := &keyring{stretching: make(chan struct{}, 1)}
	owners := map[string]string{}
	for _, pair := range pairs {
		parsed, err := parseSecret(pair)
		if other, taken := owners[pair.Value]; taken && other != pair.Name && variable != "A2A_AUTH_BASIC_USERS" {
			err = fmt.Errorf("it is also that of %q, so the two could not be told apart", other)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: the secret of %q: %w", variable, pair.Name, err)
		}
		ring.secrets, owners[pair.Value] = append(ring.secrets, parsed), pair.Name
	}
	return ring, nil
}

func parseSecret(pair config.Pair) (*secret, error) {
	s := &secret{name: pair.Name}
	switch format, rest, _ := strings.Cut(pair.Value, ":"); format {
	case "sha256":
		sum, err := hex.DecodeString(rest)
		if err != nil || len(sum) != sha256.Size {
			return nil, errors.New("sha256: must be followed by 64 hex digits")
		}
		s.known.Store((*digest)(sum))
	case "pbkdf2_sha256":
		if fields := strings.SplitN(rest, ":", 3); len(fields) == 3 {
			s.iterations, _ = strconv.Atoi(fields[0])
			s.salt = fields[1]
			s.stretched, _ = base64.RawURLEncoding.DecodeString(strings.TrimRight(fields[2], "="))
		}
		if s.iterations < 1 || len(s.stretched) != sha256.Size {
			return nil, errors.New("it must be pbkdf2_sha256:iterations:salt:digest, with the digest in URL-safe base64")
		}
	default:
		s.known.Store(new(sha256.Sum256([]byte(strings.TrimPrefix(pair.Value, "plain:")))))
	}
	return s, nil
}

// identify returns the holder of a secret. If name is not empty, only that holder will do.
func (k *keyring) identify(ctx context.Context, name, presented, refusal string) (Principal, error) {
	sum := sha256.Sum256([]byte(presented))
	var unlearnt []*secret
	for _, s := range k.secrets {
		known := s.known.Load()
		switch {
		case presented == "" || name != "" && name != s.name:
		case known == nil:
			unlearnt = append(unlearnt, s)
		case subtle.ConstantTimeCompare(known[:], sum[:]) == 1:
			return Principal{Name: s.name}, nil
		}
	}

	for _, s := range unlearnt {
		select {
		case k.stretching <- struct{}{}:
		case <-time.After(2 * time.Second):
			return Principal{}, call.Errorf(call.ErrOverloaded, "too many credentials are being checked; try again shortly")
		case <-ctx.Done():
			return Principal{}, ctx.Err()
		}
		matches := s.learn(presented, sum)
		<-k.stretching
		if matches {
			return Principal{Name: s.name}, nil
		}
	}
	return Principal{}, unauthenticated("%s", refusal)
}

func (s *secret) learn(presented string, sum digest) bool {
	if s.known.Load() == nil {
		stretched, err := pbkdf2.Key(sha256.New, presented, []byte(s.salt), s.iterations, sha256.Size)
		if err != nil || subtle.ConstantTimeCompare(stretched, s.stretched) != 1 {
			return false
		}
		s.known.Store(&sum)
	}
	return subtle.ConstantTimeCompare(s.known.Load()[:], sum[:]) == 1
}
