plans:
  pro: {limits: [5/s, 100_000/month]}
keys:
  static:
    - {key: "${ACME_KEY}", plan: pro, account: acme, limits: 50/s, renews: 2028-01-31}
    - sha256: 2c26b46b68ffc68ff99b453c1d30413413422d706483bfa0f98a5e886266e7ae
      plan: pro
