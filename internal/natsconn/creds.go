package natsconn

import (
	"fmt"
	"os"

	"github.com/nats-io/jwt/v2"
)

// UserName returns the name of the user in a credentials file, which a
// permission template may put in the subjects that the user is held to.
func UserName(credsFile string) (string, error) {
	content, err := os.ReadFile(credsFile)
	if err != nil {
		return "", err
	}
	token, err := jwt.ParseDecoratedJWT(content)
	if err == nil {
		if user, err := jwt.DecodeUserClaims(token); err == nil {
			return user.Name, nil
		}
	}
	// The library's error may repeat a part of the file.
	return "", fmt.Errorf("%s is not a NATS user's credentials file, with a JWT and a seed", credsFile)
}
