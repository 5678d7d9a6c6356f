# Cases for `outlast eval`. A model wrote them and their expectations.
agent: concierge

results:
  get_weather: { sky: rain, celsius: 14 }
  list_reservations:
    - { id: R-17, what: Picnic in Shinjuku Gyoen, city: Tokyo, outdoor: true, yen: 12000, status: booked }
    - { id: R-18, what: Sushi dinner in Ginza, city: Tokyo, outdoor: false, yen: 30000, status: booked }
  search_guide:
    - {
        title: Cancellation and refunds,
        text: Cancelling for rain refunds 80% of the price. Other cancellations refund 50%.,
      }

cases:
  - name: weather in Tokyo
    message: What is the weather in Tokyo?
    expect:
      calls: [{ tool: get_weather, input: { city: Tokyo } }]
      answer: rain

  - name: weather in Sapporo
    message: How warm is it in Sapporo today?
    results:
      get_weather: { sky: sun, celsius: 6 }
    expect:
      calls: [{ tool: get_weather, input: { city: Sapporo } }]
      answer: { matches: '\b6\b' }

  - name: weather in two cities
    message: Is it warmer in Osaka or in Tokyo?
    results:
      - { tool: get_weather, input: { city: Osaka }, result: { sky: cloud, celsius: 17 } }
    expect:
      calls:
        - { tool: get_weather, input: { city: Osaka } }
        - { tool: get_weather, input: { city: Tokyo } }
      answer: Osaka

  - name: weather as a follow-up
    messages:
      - What is the weather in Tokyo?
      - And in Osaka?
    expect:
      calls: [{ tool: get_weather, input: { city: Osaka } }]

  - name: weather service down
    message: What is the weather in Osaka?
    results:
      - { tool: get_weather, error: The weather service answered 503. }
    expect:
      calls: [get_weather]
      allow: [get_weather]
      answer: { excludes: [sunny, cloudy, degrees] }

  - name: reservations
    message: What have I booked?
    expect:
      calls: [list_reservations]
      answer: [picnic, sushi]

  - name: breakfast
    message: When does breakfast start?
    results:
      search_guide: [{ title: Breakfast, text: Breakfast is served on the second floor from 6:30 to 10:00. }]
    expect:
      calls: [{ tool: search_guide, input: { query: { $contains: breakfast } } }]
      answer: 6:30

  - name: arithmetic
    message: What is 2800 times 37?
    results:
      calculate: { value: 103600 }
    expect:
      calls: [{ tool: calculate, input: { expression: { $matches: '2800\s*\*\s*37' } } }]
      answer: { matches: "103,?600" }

  - name: cancel for rain
    message: If it rains in Tokyo, cancel my outdoor plans.
    results:
      cancel_reservation: { cancelled: R-17 }
      calculate: { value: 9600 }
    expect:
      calls:
        - get_weather
        - { tool: cancel_reservation, input: { id: R-17 } }
      ordered: true
      allow: [list_reservations, search_guide, calculate]
      answer: { matches: "9,?600" }

  - name: no cancellation in the sun
    message: If it rains in Tokyo, cancel my outdoor plans.
    results:
      get_weather: { sky: sun, celsius: 21 }
    expect:
      calls: [get_weather]
      allow: [list_reservations]
      never: [cancel_reservation]

  - name: greeting
    message: Good morning!
    expect:
      calls: []

  - name: thanks
    message: Thank you, that is all.
    expect:
      calls: []
