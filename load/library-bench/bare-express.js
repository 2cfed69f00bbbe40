// Express with no GraphQL and no cache: the most that anything mounted on it can do.
import express from 'express';

const ANSWER = '{"data":{"product":{"id":"1","name":"Demo book 1 of north","price":"1.99"}}}';

express()
  .all('/:shop/graphql', (request, response) =>
    request.resume().on('end', () => response.end(ANSWER)),
  )
  .listen(process.env.PORT, '127.0.0.1', () => console.log('Serving'));
