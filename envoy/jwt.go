package envoy

type jwtConfig struct{ Remote bool }
