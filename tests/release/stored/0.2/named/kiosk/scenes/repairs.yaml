name: repairs
description: Mending and servicing bicycles
keywords:
- puncture
examples:
- my brakes squeal and need adjusting
- the chain keeps slipping off
- can you straighten a buckled wheel
- the gears will not shift properly
- please replace a broken spoke
- my bike needs a full service
- the pedal has come loose
- can you fix a bent handlebar
- the saddle is cracked
- the tyre is worn out
- the bell has rusted
