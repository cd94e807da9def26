<?php

namespace App;

use Symfony\Component\HttpFoundation\{JsonResponse, Request, Response};
use Twig\Environment;

final class Pages
{
    public function __construct(private Environment $twig, private Notices $notices)
    {
    }

    public function hello(string $name): Response
    {
        $this->notices->all[] = "Hello, $name";
        return new Response($this->twig->render('page.html.twig', ['notices' => $this->notices->all]));
    }

    public function count(Request $request): Response
    {
        $session = $request->getSession();
        $session->set('visits', $session->get('visits', 0) + 1);
        return new JsonResponse(['visits' => $session->get('visits')]);
    }
}
