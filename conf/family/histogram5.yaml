defaults: [histogram]
let: {bins: 32}
