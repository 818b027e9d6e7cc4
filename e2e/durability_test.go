package e2e

import "testing"

func TestNewReplicasOnAnEmptyRedisHaveAllThatLasts(t *testing.T) {
	const policy = "plans: {small: {limits: 3/month}, prepaid: {limits: {rate: 0/month, beyond: credit}}}"
	onRedis(t, setup{policy: policy, serve: withAdminAPI}, func(t *testing.T, s *stack) {
		create := func(plan, account string) madeKey {
			return s.makeKey("keys create --plan " + plan + " --account " + account)
		}
		leaked, banned := create("small", "acme"), create("small", "banned")
		small, prepaid := create("small", "globex"), create("prepaid", "initech")
		s.operate("keys revoke " + leaked.ID)
		s.operate("bans add --account banned --for 1h")
		s.operate("credit add --account initech --amount 3 --id paid")
		s.key(small.Key).expect("/", 200, 200)
		s.key(prepaid.Key).expect("/", 200, 200)

		// No replica sees the loss.
		for _, replica := range s.replicas {
			equal(t, "exit status", replica.Stop(), 0)
		}
		s.redisServer.Do(t, "flushall")
		for _, replica := range s.replicas {
			replica.Restart(t)
		}
		s.key(leaked.Key).steadily(hasStatus(401))
		s.key(banned.Key).steadily(hasStatus(403))
		s.key(small.Key).expect("/", 200, 429)
		s.key(prepaid.Key).expect("/", 200, 402)
	})
}
